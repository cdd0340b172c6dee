"""The Schedules page, its three actions, and the verdict."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from queues.controls import namespaces, pauses, schedules
from queues.models import FinishedJob, Job, TaskSchedule
from queues.sweep import steps
from tests.support.deck import admin, backdate, colleague, fail, report, succeed, take, target
from tests.support.recurring import TASK, declared, make_due, occur, start_worker, stop_worker

OVERDUE = "schedule of report is overdue"


@pytest.fixture
def nightly():
    start_worker("a", declared())


def row(visitor):
    return visitor.open("schedules").text("#schedules tbody tr")


def verdict(visitor):
    return visitor.open().text("#verdict h1")


def test_with_no_schedule_it_says_how_to_declare_one(me):
    assert "@task(schedule=" in me.open().follow("Schedules", "nav").text(".empty")


def test_a_viewer_sees_the_times_and_no_control(visit):
    start_worker("a", declared("0 3 29 2 *", zone="Europe/Berlin"))
    seen = visit("viewer").open("schedules")
    assert f"{TASK} At 03:00 on February 29 (Europe/Berlin)" in seen.text()
    assert "No job has ended yet Due in" in seen.text() and "-02-29 02:00:00 UTC" in seen.text()
    assert not seen.html.select("main [data-dialog]")


def test_another_namespaces_schedule_is_neither_listed_nor_reached(visit, nightly):
    namespaces.create_namespace(admin, "eu")
    bound = visit("operator", ["eu"])
    assert TASK not in bound.open("schedules").text()
    for action in "run_schedule", "switch_off_schedule", "switch_on_schedule":
        assert bound.open(action, task=TASK).status == 404
        assert bound.open(action, task=TASK, namespace="default").status == 403
        assert bound.open(action, task="a\0").status == 400


def test_the_last_outcome_shows_beside_a_newer_job_and_outlasts_its_own(me, nightly):
    occur()
    [first] = take()
    occur()
    [second] = take()
    report([first], error={"type": "ValueError", "message": "no"}, final=True)
    assert f"Job {first.id} failed" in row(me) and f"Job {second.id} is running" in row(me)
    succeed(second)
    steps.run_all()
    FinishedJob.objects.all().delete()
    assert f"Job {second.id} succeeded" in row(me) and "failed" not in row(me)


def test_run_now_adds_one_job_however_often_it_is_pressed(me, nightly):
    pauses.pause(colleague, target())
    step = me.open("schedules").follow("Run now")
    other = me.open("schedules").follow("Run now")
    assert "The queue is held, so the job waits" in step.text() and not Job.objects.exists()
    for _ in range(2):
        after = step.press("Run now", reason="again")
    job = Job.objects.get()
    assert f"Enqueued {TASK} as job {job.id}." in after.text("body")
    stale = other.press("Run now")
    assert stale.status == 409 and "has yet to start, so no other is added" in stale.text()
    assert f"as job {job.id}" in me.open("activity").text()


@pytest.mark.parametrize("since", ["is running", "succeeded"])
def test_run_now_asks_again_if_a_job_was_added_meanwhile(me, nightly, since):
    step = me.open("run_schedule", task=TASK)
    schedules.run_now(colleague, "default", TASK)
    [lease] = take()
    if since == "succeeded":
        succeed(lease)
    stale = step.press("Run now")
    assert stale.status == 409 and f"Job {lease.id} {since}" in stale.text()
    assert not take()
    stale.press("Run now")
    assert take()


def test_switching_off_says_who_and_why_until_it_is_switched_on(me, nightly):
    after = me.open("schedules").follow("Switch off").press("Switch off", reason="<b>bad</b> data")
    assert "Switched off by operator" in after.text() and "“<b>bad</b> data”" in after.text()
    assert "Due" not in row(me)
    after.follow("Switch on").press("Switch on")
    assert "Due in" in row(me) and "Switched off" not in row(me)


def test_a_switch_on_does_not_undo_a_newer_switch_off(me, nightly):
    schedules.switch_off(colleague, "default", TASK, "first")
    step = me.open("switch_on_schedule", task=TASK)
    schedules.switch_on(colleague, "default", TASK)
    schedules.switch_off(colleague, "default", TASK, "second")
    refused = step.press("Switch on")
    assert refused.status == 409 and "second" in refused.text()
    assert TaskSchedule.objects.get().off_at


def test_a_dormant_schedule_is_overdue_once_it_misses_a_time_until_it_is_switched_off(me, nightly):
    stop_worker("a")
    assert "Dormant No live worker declares it." in row(me) and OVERDUE not in verdict(me)
    occur(seconds_ago=90)
    seen = me.open()
    assert OVERDUE in seen.text("#verdict h1") and OVERDUE in seen.text("title")
    assert "Nothing needs attention" not in seen.text("html")
    assert "Overdue Dormant It was due" in seen.follow(f"The {OVERDUE}").text()
    schedules.switch_off(colleague, "default", TASK)
    assert OVERDUE not in verdict(me)


@pytest.mark.parametrize(
    ("failed", "overdue"), [(TASK, True), ("shop.tasks", True), ("shop.tasks.rep", False)]
)
def test_one_that_the_new_workers_failed_to_load_is_overdue(me, nightly, failed, overdue):
    start_worker("b", failed=[failed])
    stop_worker("a")
    occur(seconds_ago=90)
    assert ("failed to load it" in row(me)) == (OVERDUE in verdict(me)) == overdue


@pytest.mark.parametrize(("queue", "tasks"), [("reports", [TASK]), ("default", [])])
def test_one_that_was_taken_out_of_the_code_is_dormant_and_then_unlisted(me, queue, tasks):
    start_worker("a", declared(queue=queue))
    start_worker("b", tasks=tasks)
    stop_worker("a")
    occur(seconds_ago=90)
    assert "do not have this schedule" in row(me) and OVERDUE not in verdict(me)
    make_due(seconds_ago=31 * 86400)
    assert not row(me)


def test_a_job_that_outwaits_an_occurrence_is_overdue_unless_its_queue_is_held(me, nightly):
    occur()
    backdate("deck_job", 90, "enqueued_at")
    assert OVERDUE not in verdict(me)
    occur()
    assert OVERDUE in verdict(me)
    pauses.pause(colleague, target(None))
    assert OVERDUE not in verdict(me)
    assert "skipped 1 occurrence while its last job waits to start, because its queue" in row(me)
    pauses.resume(colleague, target(None))
    fail(*take())
    assert OVERDUE not in verdict(me)


def test_many_schedules_are_counted_in_the_verdict_and_cost_no_more_queries(me):
    def queries():
        with CaptureQueriesContext(connection) as made:
            me.open("schedules")
        return len(made)

    start_worker("a", declared(task="shop.a"), declared(task="shop.b"))
    occur()
    make_due(seconds_ago=90)
    assert "The schedules of a and b are overdue" in verdict(me)
    few = queries()
    start_worker("b", *(declared(task=f"shop.t{number}") for number in range(5)))
    occur()
    make_due(seconds_ago=90)
    assert "7 schedules are overdue" in verdict(me) and queries() == few
