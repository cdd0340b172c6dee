"""Jobs that should have stopped, that snoozed, or whose process died, wherever they are shown."""

import pytest

from queues import errors
from queues.controls.jobs import cancel_job
from queues.controls.pauses import pause
from queues.db.queries import now
from queues.dispatch import finish, workers
from queues.models import Engine, FinishedJob, Job
from queues.sweep import steps
from tests.support import tasks
from tests.support.api import queue_path
from tests.support.deck import (
    add_jobs,
    backdate,
    crash,
    fail,
    give_back,
    operator,
    report,
    snooze,
    state,
    succeed,
    take,
    target,
)
from tests.support.repairs import carry_out, preview
from tests.support.visitor import Seen, Visitor, add_worker, page_of

AT_ONCE = {"max_attempts": 3, "backoff_seconds": [0]}


def hang(count=1):
    """The leases of jobs that have run past their deadline."""
    add_jobs(count, task="shop.<b>hang", options={"start_to_close": 60})
    leases = take(count)
    backdate("deck_job", 61, "started_at", "overdue_at")
    return leases


@pytest.mark.parametrize(
    ("word", "reason", "metric"),
    [("overdue", "start_to_close", "overdue"), ("cancelled", "cancelled", "cancelling")],
)
def test_a_job_that_should_stop_is_flagged_everywhere_until_it_ends(me, api, word, reason, metric):
    add_worker(slots=10)
    [lease], client = hang(), api()
    [healthy] = add_jobs()
    take()
    if word == "cancelled":
        cancel_job(operator, "default", lease.id, "")

    def gauge():
        line = f'deck_jobs_{metric}{{namespace="default",queue="default"}} '
        return float(client.get("/metrics").text.partition(line)[2].split()[0])

    overview, sentence = me.open(), f"1 {word} job of shop.<b>hang is still running."
    assert overview.text("h1") == f"default is still running {word} work"
    assert overview.text(".state .badge") == state().summary == f"{word.title()} job"
    assert sentence in overview.text(".state")
    assert sentence in me.open("queue", queue="default").text("#troubles")
    listed, badge = me.open("jobs", state="running"), f"{word.title()}, asked to stop"
    assert listed.text(f"#job-{lease.id} .badge") == badge
    assert listed.text(f"#job-{healthy} .badge") == ""
    assert badge in page_of(me, lease.id).text("h1")
    assert not page_of(me, healthy).text("#stopping")
    described = client.read(queue_path())
    assert [one["stop_reason"] for one in described["current_leases"]] == [reason, None]
    assert described["troubles"] == [{"kind": metric, "sentence": sentence}]
    assert gauge() == 1

    fail(lease)
    assert (me.open().text("h1"), gauge()) == ("Nothing needs attention", 0)


def test_a_paused_queue_still_shows_the_job_that_keeps_it_from_draining(me):
    add_worker()
    hang()
    pause(operator, target())
    assert me.open().texts(".state .badge") == ["Paused, 1 running", "Overdue job"]


@pytest.mark.parametrize(
    ("hung", "replaced", "blamed"), [(10, False, False), (1, False, True), (10, True, True)]
)
def test_a_queue_is_not_blamed_for_the_slots_that_anothers_jobs_take(me, hung, replaced, blamed):
    add_worker(queues=["default", "mail"], slots=10)
    hang(hung)
    if replaced:
        workers.announce_retirement("default", "worker")
        add_worker("replacement", ["default", "mail"], slots=10)
    add_jobs(5, "mail")
    backdate("deck_job", 600, "ready_at")
    overview = me.open()
    assert overview.text("#clause-overdue") == "default is still running overdue work"
    assert overview.text("#clause-behind") == "mail is falling behind" * blamed
    assert overview.text("#queue-mail .state").startswith("Waiting for slots") != blamed
    assert ("jobs of default" in me.open("queue", queue="mail").text("#slots-taken")) != blamed


def test_the_page_of_a_job_that_ignores_a_stop_says_what_the_kill_waits_for(me, make_user):
    add_worker()
    stuck, _ = hang(2)
    assert "has 10s to stop" in page_of(me, stuck.id).text("#next")
    assert "No other job" in page_of(me, stuck.id).text("#neighbours")

    workers.register("other", "worker", Engine.DJANGO, ["default"], silent_after_seconds=600)
    [near], [far] = add_jobs(), add_jobs(namespace="other")
    take(), take(namespace="other"), add_jobs(), take(worker="another")
    steps.run_all()
    workers.announce_retirement("default", "worker")
    seen = page_of(me, stuck.id)
    assert "is retiring" in seen.text("#next")
    assert "The kill waits for 2 jobs" in seen.text("#neighbours")
    assert seen.texts("#neighbours a") == [f"job {near}", f"job {far}"]
    assert seen.follow(f"job {far}").text("h1") == f"Job {far} Running"
    seen = page_of(Visitor(make_user("viewer", ["default"])), stuck.id)
    assert seen.texts("#neighbours a") == [f"job {near}"]
    assert "1 is in a namespace that you may not see" in seen.text("#neighbours")
    assert "1 retiring" in me.open("workers").text("#summary")
    assert me.open("workers", q="retiring").text("tbody th .badge") == "Retiring"

    backdate("deck_worker", 3600, "last_seen_at")
    seen = page_of(me, stuck.id)
    assert "not in touch" in seen.text("#next")
    assert "kill" not in seen.text("#stopping")


def test_an_http_job_is_flagged_but_no_kill_is_promised(me, api):
    client, worker = api(), api("worker")
    worker.register()
    started = client.start(start_to_close_timeout_seconds=60)
    worker.poll()
    assert client.activity(started)["stop_reason"] is None
    backdate("deck_job", 61, "started_at", "overdue_at")
    assert client.activity(started)["stop_reason"] == "start_to_close"
    assert client.read("/api/activities")["activities"][0]["stop_reason"] == "start_to_close"
    job = Job.objects.get().id
    step = Seen(me.client, me.client.get(f"/repairs/{preview('cancel', [job]).id}/confirm/"))
    for said in (page_of(me, job).text("#stopping"), step.text(".effects")):
        assert "Deck cannot end" in said
        assert "kill" not in said


@pytest.mark.parametrize(("jobs", "running"), [(1, 0), (1, 1), (3, 2)])
def test_the_cancel_step_warns_of_the_kill_if_a_task_is_running(me, jobs, running):
    ids = add_jobs(jobs)
    take(running)
    step = Seen(me.client, me.client.get(f"/repairs/{preview('cancel', ids).id}/confirm/"))
    assert ("ignores the stop for 10s is killed" in step.text(".effects")) == bool(running)
    assert "HTTP" not in step.text(".effects")


def test_the_sweep_leaves_an_overdue_job_to_a_worker_that_still_renews_it():
    [lease] = hang()
    steps.run_all()
    Job.objects.update(lease_expires_at=now())
    assert finish.heartbeat([(lease.id, lease.attempt)])[lease.id].stop == "start_to_close"
    steps.run_all()
    assert Job.objects.get().state == "running"
    Job.objects.update(lease_expires_at=now())
    steps.run_all()
    assert FinishedJob.objects.get().error_type == "start_to_close_timeout"


def test_a_snooze_is_no_retry_and_attempts_are_numbered_as_people_count(me):
    [job] = add_jobs(options=AT_ONCE)
    for end in (give_back, snooze, fail):
        end(*take())
    assert not page_of(me, job).text("#snoozed")
    snooze(*take(), seconds=3600)
    seen, row = page_of(me, job), me.open("jobs", state="scheduled")
    assert seen.texts("h1 .badge") == ["Scheduled", "Snoozed"]
    assert "It is snoozed" in seen.text("#obstacles")
    assert seen.text("#error-1").startswith("Attempt 1 failed")
    assert (row.text("tbody .badge"), row.text("[data-label=Attempts]")) == ("Snoozed", "1")
    assert "ValueError" not in row.text("tbody")

    carry_out("run_now", [job])
    [lease] = take()
    assert page_of(me, job).text("#latest").startswith("Attempt 2 started")
    succeed(lease)
    seen = page_of(me, job)
    assert seen.text("#latest").startswith("Attempt 2 succeeded")
    assert {"2 of 3 used", "2 times"} <= set(seen.texts("#job-facts dd"))
    assert me.open("jobs", state="succeeded").text("[data-label=Attempts]") == "2"


def test_a_job_that_runs_alone_says_why(me):
    marked, _, ordinary = add_jobs(3, options=AT_ONCE)
    crash(*take(2))
    assert "died or was killed" in page_of(me, marked).text("#alone")
    assert not page_of(me, ordinary).text("#alone")


@pytest.mark.parametrize(
    ("kind", "exception"),
    [
        ("worker_crashed", errors.WorkerCrashed),
        ("worker_killed", errors.WorkerKilled),
        ("worker_shutdown", errors.WorkerShutdown),
    ],
)
def test_the_end_of_a_process_is_shown_as_any_other_error(me, kind, exception):
    result, said = tasks.echo.enqueue(), "Its process ended."
    [lease] = take()
    report([lease], error=finish.error(kind, said))
    result.refresh()
    assert [(one.exception_class, one.traceback) for one in result.errors] == [(exception, said)]
    for text in (page_of(me, lease.id).text("#error-1"), me.open("failures").text("tbody")):
        assert kind in text and said in text and "Traceback" not in text


def test_a_job_that_was_killed_for_its_deadline_says_both():
    report(hang(), error=finish.error("worker_killed", "Its process was killed."))
    [entry] = FinishedJob.objects.get().errors
    assert entry["type"] == "start_to_close_timeout"
    assert entry["message"] == "The start-to-close deadline passed. Its process was killed."
