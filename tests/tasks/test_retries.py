"""A task's own `max_attempts`, `backoff` and `retry_on`."""

import builtins
import time
from datetime import datetime, timedelta

import pytest

from queues.controls.limits import set_limits
from queues.models import FinishedJob, Job, State
from queues.tasks import enqueue_many, task
from queues.tasks.testing import run_jobs
from tests.support.deck import add_jobs, crash, fail, operator, take, target

MINUTE, NO_WAIT = timedelta(minutes=1), timedelta(0)


@task(max_attempts=3, backoff=NO_WAIT, retry_on=(OSError,))
def send(error):
    raise getattr(builtins, error)


@task(max_attempts=2, backoff=NO_WAIT, retry_on=(), start_to_close=timedelta(milliseconds=1))
def too_slow():
    time.sleep(0.01)
    raise ValueError


@task(max_attempts=5, backoff=MINUTE)
def doubling():
    pass


@task(max_attempts=5, backoff=[10 * MINUTE, MINUTE])
def listed():
    pass


def statuses():
    return [result.status for result in run_jobs()]


def wait_of(job):
    return (job.ready_at - datetime.fromisoformat(job.errors[-1]["finished_at"])) / MINUTE


@pytest.mark.parametrize("of_queue", [1, 10])
def test_a_tasks_attempts_win_over_its_queues(of_queue):
    set_limits(operator, target(), {"max_attempts": of_queue})
    send.enqueue("ConnectionError")
    assert statuses() == ["READY", "READY", "FAILED"]


def test_an_exception_that_is_not_listed_fails_the_job_at_once():
    result = send.enqueue("KeyError")
    assert statuses() == ["FAILED"]
    result.refresh()
    assert (result.status, [one.exception_class for one in result.errors]) == ("FAILED", [KeyError])


def test_a_crash_is_retried_whatever_is_listed():
    result = send.enqueue("KeyError")
    assert list(crash(*take()).values()) == [State.SCHEDULED]
    assert [one.id for one in run_jobs()] == [result.id]


def test_a_timeout_is_retried_whatever_the_task_then_raises():
    too_slow.enqueue()
    assert statuses() == ["READY", "FAILED"]
    assert FinishedJob.objects.get().error_type == "start_to_close_timeout"


@pytest.mark.parametrize(("one", "minutes"), [(doubling, [1, 2, 4, 8]), (listed, [10, 1, 1, 1])])
def test_each_wait_is_as_declared_with_up_to_a_tenth_more(one, minutes):
    enqueue_many([(one, [], {})] * 5)
    for expected in minutes:
        fail(*take(5))
        waits = list(map(wait_of, Job.objects.all()))
        assert len(set(waits)) > 1
        assert all(expected <= wait <= 1.1 * expected for wait in waits)
        Job.objects.update(ready_at="2020-01-01 00:00Z")


def test_doubling_stops_at_ten_years():
    add_jobs(options={"max_attempts": 1000, "backoff": 315_360_000})
    Job.objects.update(spent=998)
    fail(*take())
    assert timedelta(days=3650) <= wait_of(Job.objects.get()) * MINUTE <= timedelta(days=4015)
