"""Pausing and limiting a task or a group on the page."""

import pytest
from django.urls import reverse

from queues import conf
from queues.controls import namespaces
from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.db.targets import Target
from queues.dispatch import holds
from queues.models import NarrowLimit, Pause
from tests.support import recurring
from tests.support.deck import (
    add_jobs,
    admin,
    backdate,
    colleague,
    fail,
    state,
    succeed,
    take,
    target,
)
from tests.support.visitor import Seen, add_worker, report_gate

TASK, GROUP = Target("default", task="shop.bill"), Target("default", group="a/b?c&<i>")
both = pytest.mark.parametrize("narrow", [TASK, GROUP], ids=["task", "group"])


def named(narrow):
    return {narrow.kind: narrow.name}


def jobs(count=1, **fields):
    return add_jobs(count, task=TASK.task, group=GROUP.group, **fields)


def job_page(visitor, job):
    return Seen(visitor.client, visitor.client.get(reverse("queues:job", args=[job])))


@both
def test_a_pause_is_confirmed_then_followed_across_queues_until_drained_and_resumed(me, narrow):
    jobs()
    jobs(queue="mail")
    add_jobs(queue="mail")
    running = [*take(), *take(queue="mail")]
    take(queue="mail")
    step = me.open("pause", **named(narrow))
    assert "2 running jobs will finish" in step.text() and "not covered" not in step.text()
    seen = step.press(f"Pause {narrow.kind}", reason="vendor")
    assert f"{narrow.kind.title()} {narrow.name} paused by operator" in seen.text("#banners")
    assert "2 jobs still finishing" in seen.text("#banners")
    assert "All queues" not in seen.text("body")
    succeed(*running)
    seen = me.open()
    assert "Drained" in seen.text("#banners") and "Paused, drained" in seen.text("#narrow")
    seen = seen.follow("Resume now", "#banners").press(f"Resume {narrow.kind}", max_workers="3")
    assert f"Resumed {narrow.kind} {narrow.name}." in seen.text("body")
    assert not holds.on(narrow) and "Max workers 3" in seen.text("#narrow")


def test_your_own_timed_pause_counts_down_and_moves_or_ends_with_one_click(me):
    pause(colleague, target(None))
    seen = me.open("pause", **named(TASK)).press("Pause task", preset="other", duration="2m")
    assert seen.html.select("#banners [data-countdown]")
    seen.press("5m")
    assert holds.with_key(holds.on(TASK), TASK, "default").duration_seconds == 300
    me.open().press("Resume now")
    assert [hold.target for hold in holds.on(TASK)] == [target(None)]


def test_a_step_says_what_is_not_covered_and_asks_again_if_that_is_news(me):
    step = me.open("pause", **named(TASK))
    report_gate("celery@1", "mail")
    again = step.press("Pause task")
    assert again.status == 409 and "Work in Celery is not covered" in again.text()
    assert not Pause.objects.exists()


@pytest.mark.parametrize("name", ["pause", "resume", "limits"])
@pytest.mark.parametrize(
    ("query", "says"),
    [
        ({"task": ""}, "must not be blank"),
        ({"group": " "}, "must not be blank"),
        ({"task": "a", "queue": "b"}, "only one"),
        ({"group": "a\0"}, "NUL"),
    ],
)
@pytest.mark.slow
def test_a_missing_name_never_means_every_queue(me, name, query, says):
    seen = me.open(name, **query)
    assert seen.status == 400 and says in seen.text()


def test_resume_all_says_that_it_stays(me):
    pause(colleague, TASK)
    assert "already ended" in me.open("resume").text()
    pause(colleague, target(None))
    assert "1 pause on a task or group will stay" in me.open("resume").text()


@pytest.mark.slow
def test_limits_are_reviewed_listed_with_no_job_and_cleared(me):
    form = me.open("limits", **named(TASK))
    assert "cannot be 0" in form.press("Review changes", max_workers="0").text()
    step = form.press("Review changes", max_workers="2", rate_limit="5", rate_period_seconds="60")
    assert "from no cap to 2" in step.text() and not NarrowLimit.objects.exists()
    step.press("Change limits")
    listed = me.open("narrow")
    assert "Max workers 2, rate limit 5 per minute · set by operator" in listed.text()
    form = listed.follow("Limits of task shop.bill")
    form.press("Review changes", max_workers="", rate_limit="").press("Change limits")
    assert "No task or group is paused or limited" in me.open("narrow").text()
    assert not me.open("limits", **named(GROUP)).html.select("[name=rate_limit]")


@pytest.mark.slow
def test_a_colleagues_change_is_shown_before_it_is_overwritten(me):
    step = me.open("limits", **named(GROUP)).press("Review changes", max_workers="2")
    set_limits(colleague, GROUP, {"max_workers": 9})
    again = step.press("Change limits")
    assert again.status == 409 and "from 9 to 2" in again.text()


def test_one_too_many_is_refused_in_the_dialog(me, monkeypatch):
    monkeypatch.setattr(conf, "MOST_NARROW", 1)
    pause(colleague, GROUP)
    seen = me.open("pause", **named(TASK)).press("Pause task", reason="kept")
    assert seen.status == 409 and "at most 1 pauses" in seen.text() and "kept" in seen.text()


@pytest.mark.slow
def test_many_fold_into_one_banner_and_can_be_found(me):
    add_worker()
    for number in range(8):
        pause(colleague, Target("default", group=f"customer:{number}"))
    seen = me.open()
    assert len(seen.html.select("#banners .banner")) == 1
    assert "8 pauses on group customer:0" in seen.text("#banners summary")
    assert len(seen.html.select("#narrow li")) == 5
    assert len(seen.follow("All 8 with a pause or a limit").html.select("#narrow li")) == 8
    assert len(me.open("narrow", q=":7").html.select("#narrow li")) == 1


def test_the_link_to_a_single_one_does_not_say_all(me):
    pause(colleague, Target("default", group="customer:1"))
    assert me.open().text("#narrow .panel-head a") == "1 with a pause or a limit"


def test_folded_pauses_tell_tasks_of_one_long_module_apart(me):
    for name in "remind", "charge", "refund":
        pause(colleague, Target("default", task=f"shop.billing.invoices.monthly.tasks.{name}"))
    assert "on task remind, task charge, task refund" in me.open().text("#banners summary")


def test_a_viewer_only_looks_and_a_stranger_sees_nothing(visit):
    namespaces.create_namespace(admin, "billing")
    pause(colleague, TASK)
    set_limits(colleague, GROUP, {"max_workers": 1})
    viewer, stranger = visit("viewer"), visit("admin", ["billing"])
    seen = viewer.open("narrow")
    assert len(seen.html.select("#narrow li")) == 2 and not seen.html.select("[data-dialog]")
    assert "shop.bill" not in stranger.open("narrow").text("body")
    for name in "pause", "resume", "limits":
        assert viewer.open(name, **named(TASK)).status == 403
        assert stranger.open(name, namespace="default", **named(TASK)).status == 403


@both
def test_held_jobs_are_neither_blamed_on_workers_nor_passed_over(me, narrow):
    add_worker()
    [job, *_] = jobs(3)
    backdate("deck_job", 600, "ready_at")
    assert "falling behind" in me.open().text("#verdict h1")
    pause(colleague, narrow, reason="vendor")
    name = "Task bill" if narrow.task else f"Group {narrow.name}"
    for _ in "before a claim sets them aside", "and after":
        seen = me.open()
        assert seen.text("#verdict h1") == f"{name} is paused" and name in seen.text("title")
        why = job_page(me, job).text("#obstacles li")
        assert f"{narrow.name} paused by on-call" in why and "vendor" in why
        assert "free worker" not in why
        assert not take()


@pytest.mark.slow
def test_a_jobs_page_names_the_operators_limit_that_it_waits_for(me):
    add_worker()
    [_, job] = jobs(2, group_limit=5)
    backdate("deck_job", 600, "ready_at")
    take()
    set_limits(colleague, GROUP, {"max_workers": 1})
    seen = job_page(me, job)
    assert "At most 1 job of" in seen.text("#obstacles") and "set by on-call" in seen.text()
    assert "wins over the job's 5" in seen.text("#group")
    set_limits(colleague, GROUP, {"max_workers": None})
    set_limits(colleague, TASK, {"max_workers": 1, "rate_limit": 2, "rate_period_seconds": 1})
    why = job_page(me, job).text("#obstacles")
    assert "Its task is at its limit. 1 running" in why and "It starts 2 per second" in why
    assert me.open().text("#verdict h1") == "Jobs are waiting for a task's limit"


def test_a_paused_tasks_schedule_is_held_and_not_overdue(me):
    recurring.start_worker("a", recurring.declared())
    pause(colleague, Target("default", task=recurring.TASK))
    recurring.occur()
    backdate("deck_job", 600, "enqueued_at")
    recurring.occur()
    said = me.open("schedules").text("#schedules")
    assert "because its task is held" in said and "Overdue" not in said


def test_a_name_that_no_job_has_is_offered_the_near_one(me):
    jobs()
    step = me.open("pause", task="bill")
    assert "is known to have used the task bill" in step.text(".unknown-name")
    step = step.follow("shop.bill")
    assert step.text("h1") == "Pause task shop.bill" and not step.text(".unknown-name")


@pytest.mark.slow
def test_a_row_failures_and_a_jobs_page_offer_a_pause_and_then_a_resume(me, visit):
    [job, _] = jobs(2)
    fail(*take())
    viewer = visit("viewer")
    places = [
        (lambda who: who.open("queue", queue="default"), "#tasks", TASK),
        (lambda who: who.open("queue", queue="default"), "#groups", GROUP),
        (lambda who: who.open("failures"), "#failures", TASK),
        (lambda who: job_page(who, job), "#job", GROUP),
    ]
    for open_page, part, narrow in places:
        name = f"{narrow.kind} {narrow.name}"
        seen = open_page(me).follow(f"Pause {name}", part).press(f"Pause {narrow.kind}")
        assert holds.on(narrow) and seen.text(f"{part} .badge.held") == "Paused"
        assert not open_page(viewer).html.select("[data-dialog]")
        seen.follow(f"Resume {name}", part).press(f"Resume {narrow.kind}")
        assert not holds.on(narrow)


@pytest.mark.slow
def test_a_retry_says_which_jobs_will_wait_and_asks_again_if_that_is_news(me):
    add_worker()
    jobs(2)
    add_jobs(task="shop.resize")
    add_jobs(task="shop.free")
    fail(*take(4))
    step = me.open("failures").press("Retry all…")
    assert "as fast as workers take them" in step.text()
    pause(colleague, GROUP)
    set_limits(colleague, Target("default", task="shop.resize"), {"max_workers": 1})
    again = step.press("Retry 4 jobs")
    assert again.status == 409 and "as fast as" not in again.text()
    assert "For 2 of them the task or group is paused" in again.text()
    assert "For 1 of them the task or group has a limit" in again.text()


@both
def test_a_queue_lacks_a_worker_only_for_jobs_that_are_not_paused(narrow):
    def lacks_worker():
        return [trouble.finding for trouble in state().troubles] == ["no-worker"]

    jobs(2)
    set_limits(colleague, narrow, {"max_workers": 1})
    assert lacks_worker()
    pause(colleague, narrow)
    assert not state().troubles
    pause(colleague, GROUP if narrow.task else TASK)
    add_jobs()
    assert lacks_worker()
