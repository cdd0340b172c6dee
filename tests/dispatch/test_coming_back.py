"""Jobs that come back without failing, and jobs that come back to run alone."""

import pytest

from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.db import queries, transactions
from queues.dispatch import finish, wakeups, workers
from queues.models import Engine, FinishedJob, Job, Minute, Worker
from queues.repairs import job_actions
from queues.sweep import counts
from tests.support.claims import ids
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
from tests.support.races import connect
from tests.support.repairs import carry_out

AT_ONCE = {"max_attempts": 3, "backoff_seconds": [0]}
both_ways = pytest.mark.parametrize("come_back", [snooze, give_back])


def cancel(lease):
    with transactions.short_transaction():
        job_actions.cancel("default", [job_actions.Seen(lease.id, lease.attempt, "running")])


def failed_attempts():
    with transactions.short_transaction():
        counts.fold()
    return sum(minute.retried + minute.failed for minute in Minute.objects.all())


def test_a_job_that_snoozes_goes_behind_those_that_wait_even_if_its_report_is_late():
    first, second = add_jobs(2)
    assert report(take(), snooze=0, ago=60) == {first: "waiting"}
    assert ids(take(2)) == [second, first]


def test_a_snoozed_job_waits_out_its_delay():
    [job] = add_jobs(options={"schedule_to_start": 60})
    assert snooze(*take(), seconds=3600) == {job: "scheduled"}
    assert (take(), state().counts["scheduled"], state().counts["running"]) == ([], 1, 0)
    backdate("deck_job", 3600, "ready_at", "overdue_at")
    assert ids(take()) == [job]


def test_an_unbegun_job_goes_back_to_its_place_as_if_never_claimed():
    first, second = add_jobs(2)
    assert give_back(*take()) == {first: "waiting"}
    job = Job.objects.get(id=first)
    assert (job.spent, job.worker, job.started_at, job.first_started_at) == (0, None, None, None)
    assert ids(take(2)) == [first, second]


@both_ways
def test_the_attempt_is_not_spent_and_its_number_is_not_reused(come_back):
    [job] = add_jobs()
    [old] = take()
    come_back(old)
    assert come_back(old) == {}
    [new] = take()
    assert (new.attempt, new.spent) == (2, 1)
    assert come_back(old) == succeed(old) == {}
    assert succeed(new) == {job: "succeeded"}


@both_ways
def test_idle_workers_are_woken(come_back):
    add_jobs()
    leases = take()
    with connect() as listener:
        listener.execute("LISTEN deck")
        listener.commit()
        come_back(*leases)
        [heard] = listener.notifies(timeout=30, stop_after=1)
    assert heard.payload == "default/default"


def test_only_a_retry_counts_as_a_failure_and_one_batch_may_hold_every_kind():
    jobs = add_jobs(5, options=AT_ONCE)
    error = {"type": "builtins.ValueError", "message": "", "traceback": ""}
    kinds = [{"snooze": 0}, {"snooze": 60}, {"unbegun": True}, {"error": error}, {"result": "1"}]
    states = finish.finish(
        {"id": lease.id, "attempt": lease.attempt, **kind}
        for lease, kind in zip(take(5), kinds, strict=True)
    )
    expected = ["waiting", "scheduled", "waiting", "scheduled", "succeeded"]
    assert [states[job] for job in jobs] == expected
    assert failed_attempts() == 1
    assert Job.objects.filter(errors__isnull=False).get().id == jobs[3]
    assert len(fail(*take(5))) == 3
    assert failed_attempts() == 4
    assert (state().counts["scheduled"], state().waiting) == (4, 0)


@both_ways
def test_a_cancelled_job_does_not_come_back(come_back):
    [job] = add_jobs(options=AT_ONCE)
    [lease] = take()
    cancel(lease)
    assert come_back(lease) == {job: "cancelled"}
    assert FinishedJob.objects.get().spent == (come_back is snooze)


@both_ways
def test_a_job_past_its_overall_deadline_does_not_come_back(come_back):
    [job] = add_jobs(options={**AT_ONCE, "schedule_to_close": 60})
    leases = take()
    backdate("deck_job", 61, "close_by", "overdue_at")
    assert come_back(*leases) == {job: "failed"}
    assert FinishedJob.objects.get().error_type == "schedule_to_close_timeout"
    assert failed_attempts() == (come_back is snooze)


def test_start_to_close_fails_a_late_snooze_but_never_an_unbegun_job():
    add_jobs(2, options={"start_to_close": 60})
    late, unbegun = take(2)
    backdate("deck_job", 61, "started_at", "first_started_at", "overdue_at")
    assert (snooze(late), give_back(unbegun)) == ({late.id: "failed"}, {unbegun.id: "waiting"})
    assert FinishedJob.objects.get().error_type == "start_to_close_timeout"
    assert ids(take()) == [unbegun.id]


def test_jobs_that_died_together_run_alone_from_then_on():
    first, second, ordinary, other = add_jobs(4, options=AT_ONCE)
    assert not wakeups.alone_ready("default", ["default"])
    crash(*take(2))
    assert wakeups.alone_ready("default", ["default"])
    assert not wakeups.alone_ready("default", ["another"])
    want = {"namespace": "default", "queue": "default", "engine": "django", "most": 9}
    [lease] = take(alone=True)
    assert lease.id == first
    ready = wakeups.readiness([{**want, "alone": alone} for alone in (True, False, None)])
    assert [one.jobs for one in ready] == [1, 2, 3]
    assert ids(take(9, alone=False)) == [ordinary, other]
    fail(lease)
    assert take(9, alone=False) == []
    assert ids(take(alone=True) + take()) == [second, first]


def test_jobs_that_died_together_on_their_only_attempt_run_alone_when_an_operator_retries_them():
    *died, ordinary = add_jobs(3)
    assert set(crash(*take(2)).values()) == {"failed"}
    fail(*take())
    carry_out("retry", [*died, ordinary])
    assert (ids(take(9, alone=False)), sorted(ids(take(9, alone=True)))) == ([ordinary], died)


@pytest.mark.parametrize("obstacle", ["not due", "held", "limited", "overdue"])
def test_a_job_that_runs_alone_waits_as_any_other(obstacle):
    add_jobs(3, options=AT_ONCE | {"backoff_seconds": [3600 * (obstacle == "not due")]})
    crash(*take(2))
    if obstacle == "held":
        pause(operator, target(), reason="test")
    if obstacle == "limited":
        set_limits(operator, target(), {"max_workers": 1})
        assert take(alone=False)
    if obstacle == "overdue":
        Job.objects.update(overdue_at=queries.now())
    assert not wakeups.alone_ready("default", ["default"])
    assert take(alone=True) == []


def test_a_workers_leases_are_listed_with_why_each_should_stop_and_are_not_renewed():
    add_jobs(options={"start_to_close": 60}, task="a")
    add_jobs(3, task="b")
    late, cancelled, healthy = take(3)
    take(worker="another")
    cancel(cancelled)
    backdate("deck_job", 61, "started_at", "overdue_at")
    before = list(Job.objects.order_by("id").values())
    assert workers.leases_of("default", "worker") == [
        (late.id, 1, "a", "start_to_close"),
        (cancelled.id, 1, "b", "cancelled"),
        (healthy.id, 1, "b", None),
    ]
    assert list(Job.objects.order_by("id").values()) == before


def test_a_retirement_is_recorded_once_and_only_for_that_worker():
    for name in ("stuck", "healthy"):
        workers.register("default", name, Engine.DJANGO, ["default"], silent_after_seconds=30)
    retiring = Worker.objects.exclude(retiring_since=None).values_list("name", "retiring_since")
    workers.announce_retirement("default", "stuck")
    first = retiring.get()
    workers.announce_retirement("default", "stuck")
    assert retiring.get() == first
    assert first[0] == "stuck"
