import pytest

from queues import sweeper
from queues.audit.webhook import body
from queues.controls.breaker import judge
from queues.controls.jobs import cancel_job
from queues.controls.pauses import pause, resume
from queues.controls.trials import end_trial
from queues.dispatch import finish
from queues.models import Attempt, AuditEntry, Delivery, Trial
from tests.support.breaker import TASK, actions, cool_down, live, run, set_breaker
from tests.support.deck import (
    add_jobs,
    backdate,
    colleague,
    fail,
    give_back,
    operator,
    snooze,
    succeed,
    take,
    target,
)
from tests.support.races import blocked, uncommitted

pytestmark = pytest.mark.usefixtures("breaker")


def test_a_run_of_failures_pauses_the_task_and_quotes_only_the_type_of_the_error():
    run("ff")
    assert not live()
    run("f")
    [hold] = live()
    assert (hold.target, hold.key, hold.duration_seconds) == (TASK, "breaker", 60)
    assert hold.actor["label"] == "Deck"
    said = "The breaker tripped: 3 jobs in a row failed, the last with builtins.ValueError."
    assert hold.reason == AuditEntry.objects.get(action="task_pause").reason == said
    message = body(Delivery.objects.latest("id").message)
    assert message["text"].startswith(f"Deck paused task {TASK.task} for 1m")
    assert said in message["text"]
    assert "it broke" not in str(message)


def test_it_trips_even_where_operators_may_add_no_more_pauses(monkeypatch):
    monkeypatch.setattr("queues.conf.MOST_NARROW", 0)
    run("fff")
    assert [hold.target for hold in live()] == [TASK]


def test_a_success_of_the_task_ends_its_run_and_one_of_another_task_does_not():
    run("ffsff")
    run("s", task="another")
    run("f", task="a third")
    assert not live()
    run("f")
    assert [hold.target for hold in live()] == [TASK]


def test_one_job_that_fails_again_and_again_counts_once():
    set_breaker(max_attempts=10)
    add_jobs()
    for _ in range(4):
        [lease] = take()
        fail(lease)
        backdate("deck_job", 60, "ready_at")
    judge()
    assert not live()
    add_jobs(2)
    fail(*take(3))
    judge()
    assert live()


def test_cancels_snoozes_and_give_backs_neither_count_nor_end_a_run():
    run("ff")
    add_jobs(3)
    cancelled, snoozed, unbegun = take(3)
    cancel_job(operator, "default", cancelled.id)
    fail(cancelled), snooze(snoozed, seconds=60), give_back(unbegun)
    judge()
    assert not live()
    fail(*take())
    judge()
    assert live()


def test_attempts_begun_before_the_trip_count_for_nothing():
    add_jobs(7)
    early = take(7)
    run("fff")
    cool_down()
    backdate("deck_job", 60, "started_at")
    fail(early.pop())
    succeed(*early[:3])
    judge()
    assert (live(), Trial.objects.count()) == ([], 1)
    end_trial(operator, TASK)
    fail(*early[3:])
    judge()
    assert (live(), Trial.objects.count()) == ([], 0)


def test_a_queue_with_no_breaker_notes_nothing_and_is_not_judged():
    add_jobs(2, queue="other")
    bad, good = take(2, queue="other")
    reports = [
        {"id": bad.id, "attempt": 1, "error": finish.error("Oops", "")},
        {"id": good.id, "attempt": 1, "result": "1"},
    ]
    assert len(finish.finish(reports, pytest.fail)) == 2
    assert not Attempt.objects.exists()


def test_the_sweep_judges_failures_that_no_worker_reported():
    add_jobs(3)
    take(3)
    sweeper.steps.run_all()
    backdate("deck_job", 3600, "lease_expires_at")
    sweeper.steps.run_all()
    assert "the last with zombie" in live()[0].reason


def test_an_http_workers_failure_trips_it_before_the_answer_and_its_successes_end_the_trial(api):
    operator_api, worker = api(), api("worker")
    worker.register(supported_activity_types=["echo"])
    for _ in range(6):
        operator_api.start()
    for _ in range(3):
        worker.report(worker.poll()["task"], "fail", failure={"type": "Down", "message": "secret"})
    [hold] = live()
    assert (hold.task, hold.reason[-10:]) == ("echo", "with Down.")
    cool_down()
    for _ in range(3):
        assert Trial.objects.exists()
        worker.report(worker.poll()["task"], "complete")
    assert not Trial.objects.exists()


def test_clearing_the_breaker_ends_its_trials_and_runs_but_no_pause():
    run("ff", task="another")
    run("fff")
    set_breaker(None, None)
    assert not Trial.objects.exists()
    assert not Attempt.objects.exists()
    assert len(live()) == 1


@pytest.mark.parametrize("key", ["default", "breaker"])
def test_a_trip_and_its_trial_leave_an_operators_pause_as_it_is(key):
    add_jobs(3)
    leases = take(3)
    pause(operator, TASK, key=key, reason="mine")
    [mine] = live()
    fail(*leases)
    judge()
    if key == "default":
        cool_down()
    assert [(hold.pause_id, hold.deadline) for hold in live()] == [(mine.pause_id, None)]


def due_to_trip():
    add_jobs(3)
    fail(*take(3))


def test_two_workers_that_trip_at_once_make_one_pause():
    due_to_trip()
    with uncommitted(judge):
        second = blocked(judge)
    second.result(30)
    assert actions() == ["set_limits", "task_pause"]
    assert Trial.objects.get().pause_seconds == 120


def test_a_trip_that_waited_for_an_operators_pause_under_its_key_does_not_shorten_it():
    due_to_trip()
    with uncommitted(pause, colleague, TASK, key="breaker", seconds=3000):
        trip = blocked(judge)
    trip.result(30)
    assert [hold.duration_seconds for hold in live()] == [3000]


def test_a_resume_that_waited_for_a_trip_lifts_only_its_own_pause():
    due_to_trip()
    pause(operator, TASK)
    with uncommitted(judge):
        resuming = blocked(resume, operator, TASK)
    assert [hold.key for hold in resuming.result(30).holds] == ["breaker"]


def test_a_failure_on_a_trial_that_an_operator_is_ending_pauses_nothing():
    run("fff")
    cool_down()
    add_jobs()
    fail(*take())
    with uncommitted(end_trial, operator, TASK):
        trip = blocked(judge)
    trip.result(30)
    assert not live()


def test_a_trip_that_cannot_get_its_lock_is_left_for_the_sweep(monkeypatch):
    monkeypatch.setattr("queues.controls.breaker.BRIEFLY", "SET LOCAL lock_timeout = '10ms'")
    due_to_trip()
    with uncommitted(pause, operator, target("other")):
        judge()
    assert [hold.queue for hold in live()] == ["other"]
    sweeper.steps.run_all()
    assert len(live()) == 2
