import time

import pytest

from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.dispatch import gates, wakeups
from queues.errors import Forbidden, Invalid
from queues.models import AuditEntry, Engine, Queue
from tests.support.deck import add_jobs, operator, principal, state, succeed, take, target
from tests.support.races import in_thread

QUEUE = target()


def test_lowering_the_cap_lets_running_jobs_finish():
    add_jobs(10)
    first, *rest = take(3)
    set_limits(operator, QUEUE, {"max_workers": 2})
    assert succeed(first) == {first.id: "succeeded"}
    assert take() == []
    succeed(*rest)
    assert len(take(10)) == 2


def test_a_cap_set_during_a_pause_outlives_the_resume():
    add_jobs(5)
    pause(operator, QUEUE)
    set_limits(operator, QUEUE, {"max_workers": 2})
    assert take() == []
    resume(operator, QUEUE)
    assert len(take(5)) == 2
    set_limits(operator, QUEUE, {"max_workers": None})
    assert len(take(5)) == 3


def test_an_inactive_queue_is_never_selected_and_says_who_and_why():
    add_jobs()
    set_limits(operator, QUEUE, {"active": False}, reason="retired")
    resume(operator, QUEUE)
    [hold] = state().holds
    assert (take(), state().summary) == ([], "Inactive, drained")
    assert (hold.actor["label"], hold.reason) == ("operator", "retired")
    set_limits(operator, QUEUE, {"active": True})
    assert len(take()) == 1


def test_a_change_is_audited_once_with_before_and_after():
    for _ in range(2):
        set_limits(operator, QUEUE, {"max_workers": 4, "max_attempts": None}, reason="slow vendor")
    entry = AuditEntry.objects.get()
    assert (entry.before, entry.after) == ({"max_workers": None}, {"max_workers": 4})
    assert (entry.actor, entry.entrance, entry.reason) == ("operator", "command", "slow vendor")


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_workers": 0}, "use Pause"),
        ({"max_workers": -1}, "from 1 to"),
        ({"max_workers": 2**40}, "from 1 to"),
        ({"zombie_timeout_seconds": 4}, "from 5s to 1d"),
        ({"max_attempts": 0}, "from 1 to"),
        ({"rate_limit": 5}, "per second, minute or hour"),
        ({"rate_limit": 5, "rate_period_seconds": 7}, "1, 60 or 3600"),
        ({"rate_period_seconds": 60}, "needs a rate limit"),
    ],
)
def test_bad_limits_are_refused_with_the_cause(limits, message):
    with pytest.raises(Invalid, match=message):
        set_limits(operator, QUEUE, limits)
    assert not Queue.objects.exists()


def test_a_viewer_sets_nothing():
    with pytest.raises(Forbidden):
        set_limits(principal("viewer"), QUEUE, {"max_workers": 1})


def test_a_limit_that_no_engine_could_enforce_is_refused():
    report = {"stopped_for": [], "running": 0, "backlog": 0}
    gates.report("default", "gate", Engine.KAFKA, 1, {"default": report})
    with pytest.raises(Invalid, match="jobs are in Kafka"):
        set_limits(operator, QUEUE, {"max_workers": 1})
    add_jobs()
    assert set_limits(operator, QUEUE, {"max_workers": 1}).changed


@pytest.mark.parametrize(("claimers", "rate"), [(1, 7), (10, 100)])
def test_no_second_holds_more_starts_than_the_rate_limit(claimers, rate):
    set_limits(operator, QUEUE, {"rate_limit": rate, "rate_period_seconds": 1})
    add_jobs(total := rate * 3 // 2)
    starts = []

    def compete(name):
        while len(starts) < total:
            starts.extend(lease.started_at.timestamp() for lease in take(50, worker=name))
            time.sleep(0.002)

    for future in [in_thread(compete, f"w{n}") for n in range(claimers)]:
        future.result(120)
    starts.sort()
    assert min(later - start for start, later in zip(starts, starts[rate:], strict=False)) >= 1


def test_a_pause_saves_up_no_burst():
    set_limits(operator, QUEUE, {"rate_limit": 10, "rate_period_seconds": 3600})
    add_jobs(20)
    assert len(take(20)) == 1
    pause(operator, QUEUE)
    Queue.objects.update(next_start_at="2000-01-01T00:00Z")
    resume(operator, QUEUE)
    assert (len(take(20)), len(take(20))) == (1, 0)
    want = {"namespace": "default", "queue": "default", "engine": "django", "most": 5}
    [(jobs, changes_in)] = wakeups.readiness([want])
    assert (jobs, round(changes_in / 60)) == (0, 6)


def test_a_resume_can_set_a_limit_in_the_same_commit():
    add_jobs(5)
    pause(operator, QUEUE)
    with pytest.raises(Invalid):
        resume(operator, QUEUE, limits={"max_workers": 0})
    assert take() == []
    resume(operator, QUEUE, limits={"max_workers": 2})
    assert len(take(5)) == 2
