"""Order, retries, deadlines and zombies."""

from datetime import timedelta

import pytest
from django.db import connection

from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.db import queries, transactions
from queues.dispatch import finish
from queues.models import Engine, FinishedJob, Job
from queues.sweep import recovery, steps
from tests.support.deck import add_jobs, backdate, fail, operator, state, succeed, take, target
from tests.support.races import connect

QUEUE = target()


def judge_zombies(gap=0):
    """As a sweep would, `gap` seconds after the one before."""
    with transactions.short_transaction():
        at = queries.now()
        recovery.recover_zombies(at - timedelta(seconds=gap), at)


def renew(lease, **options):
    return finish.heartbeat([(lease.id, lease.attempt)], **options).get(lease.id)


def test_jobs_start_by_priority_and_then_in_order():
    low, first, high, second = (add_jobs(priority=priority)[0] for priority in (-5, 0, 9, 0))
    assert [lease.id for lease in take(1) + take(3)] == [high, first, second, low]


def test_a_scheduled_job_waits_for_its_time_and_needs_no_sweep():
    add_jobs(run_after=(queries.now() + timedelta(hours=1)).isoformat())
    assert (take(), state().counts["scheduled"], state().waiting) == ([], 1, 0)
    backdate("deck_job", 3600, "ready_at")
    assert len(take()) == 1


def test_a_django_worker_leaves_http_jobs_alone():
    add_jobs(engine=Engine.HTTP)
    assert take() == []


def test_backoff_doubles_until_the_attempts_run_out():
    set_limits(operator, QUEUE, {"max_attempts": 4})
    add_jobs()
    for wait in (1, 2, 4):
        fail(*take())
        job = Job.objects.get()
        failed_at = job.errors[-1]["finished_at"]
        [(seconds,)] = queries.rows(
            "SELECT extract(epoch FROM %s - %s::timestamptz)", [job.ready_at, failed_at]
        )
        assert wait <= seconds <= wait * 1.1
        backdate("deck_job", 10, "ready_at")
    fail(*take())
    assert [error["attempt"] for error in FinishedJob.objects.get().errors] == [1, 2, 3, 4]


def test_each_report_in_a_mixed_batch_reaches_its_own_job():
    add_jobs(3), add_jobs(2, options={"max_attempts": 2})
    one, two, broken, retried, stale = take(5)
    error = finish.error("Broken", "it broke")
    states = finish.finish(
        {"id": lease.id, "attempt": lease.attempt} | outcome
        for lease, outcome in [
            (stale, {"attempt": 0, "result": '"stale"'}),
            (retried, {"error": error}),
            (two, {"result": '"\\u0000"'}),
            (two, {"attempt": 0, "result": '"stale"'}),
            (broken, {"error": error}),
            (one, {"result": "1.10"}),
        ]
    )
    assert states == {
        one.id: "succeeded",
        two.id: "succeeded",
        broken.id: "failed",
        retried.id: "scheduled",
    }
    assert list(FinishedJob.objects.order_by("id").values_list("result", "error_type")) == [
        ("1.10", None),
        ('"\\u0000"', None),
        (None, "Broken"),
    ]
    assert +state().counts == {"succeeded": 2, "failed": 1, "scheduled": 1, "running": 1}


def test_a_repeated_report_changes_nothing():
    add_jobs()
    [lease] = take()
    assert (succeed(lease, result="1"), fail(lease)) == ({lease.id: "succeeded"}, {})
    assert FinishedJob.objects.get().result == "1"


def test_a_zombies_late_report_is_refused_and_frees_no_slot():
    set_limits(operator, QUEUE, {"max_workers": 1, "max_attempts": 2})
    add_jobs(options={"backoff_seconds": [0]})
    [stale] = take(worker="frozen")
    backdate("deck_job", 301, "lease_expires_at")
    judge_zombies()
    [fresh] = take(worker="healthy")
    add_jobs()

    assert (succeed(stale), renew(stale), take()) == ({}, None, [])
    assert (fresh.id, fresh.errors[0]["type"]) == (stale.id, "zombie")
    assert succeed(fresh) == {fresh.id: "succeeded"}


def test_each_queue_recovers_on_its_own_clock_and_one_attempt_is_the_default():
    for queue, seconds in (("quick", 10), ("slow", 600)):
        set_limits(operator, target(queue), {"zombie_timeout_seconds": seconds})
        add_jobs(queue=queue)
        take(queue=queue)
    backdate("deck_job", 11, "lease_expires_at")
    judge_zombies()
    job = FinishedJob.objects.get()
    assert (job.queue, job.state, job.error_type) == ("quick", "failed", "zombie")
    assert Job.objects.get().queue == "slow"


def test_a_lower_timeout_never_shortens_a_lease_and_a_higher_one_applies_at_renewal():
    add_jobs()
    [lease] = take()
    expires_at = Job.objects.get().lease_expires_at
    set_limits(operator, QUEUE, {"zombie_timeout_seconds": 5})
    assert renew(lease).expires_at == expires_at
    set_limits(operator, QUEUE, {"zombie_timeout_seconds": 900})
    renewal = renew(lease)
    assert renewal.expires_at - renewal.renewed_at == timedelta(seconds=900)


def test_after_a_gap_in_sweeps_a_lapsed_lease_gets_one_more_timeout():
    add_jobs()
    take()
    expires_at = Job.objects.get().lease_expires_at
    backdate("deck_job", 400, "lease_expires_at")
    judge_zombies(gap=400)
    judge_zombies()
    assert Job.objects.get().lease_expires_at >= expires_at


def test_an_overdue_running_job_is_asked_to_stop_and_keeps_its_slot():
    set_limits(operator, QUEUE, {"max_workers": 1, "max_attempts": 2})
    add_jobs(2, options={"start_to_close": 60})
    [lease] = take()
    backdate("deck_job", 61, "started_at", "overdue_at")
    steps.run_all()
    assert (renew(lease).stop, take()) == ("start_to_close", [])
    assert succeed(lease) == {lease.id: "scheduled"}
    assert Job.objects.get(id=lease.id).errors[0]["type"] == "start_to_close_timeout"


def test_a_result_finished_in_time_but_reported_late_is_kept():
    add_jobs(options={"start_to_close": 60})
    [lease] = take()
    backdate("deck_job", 100, "started_at", "overdue_at")
    report = {"id": lease.id, "attempt": lease.attempt, "result": "1", "ago": 90}
    assert finish.finish([report]) == {lease.id: "succeeded"}


def test_only_the_tasks_own_progress_restarts_its_heartbeat_deadline():
    add_jobs(options={"heartbeat": 60})
    [lease] = take()
    overdue_at = Job.objects.get().overdue_at
    renew(lease)
    assert Job.objects.get().overdue_at == overdue_at
    renew(lease, progress=True)
    assert Job.objects.get().overdue_at > overdue_at


@pytest.mark.parametrize("step", ["zombies", "overdue", "counts"])
def test_when_the_sweeping_process_dies_another_takes_over_with_all_paused(step):
    [chosen] = [one for one in steps.STEPS if one.name == step]
    pause(operator, target(None))
    with connect() as dying:
        dying.execute(steps.TAKE_TURN, [step])
        steps.run_step(chosen)
        assert queries.rows(steps.LAST_RUNS) == []
        connection.cursor().execute(
            "SELECT pg_terminate_backend(%s, 30000)", [dying.info.backend_pid]
        )
        dying.close()
    steps.run_step(chosen)
    assert [name for name, _ in queries.rows(steps.LAST_RUNS)] == [step]
