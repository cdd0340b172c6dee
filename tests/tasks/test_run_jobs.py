"""`run_jobs`, inside a transaction and outside one."""

import sys
import threading
from contextlib import ExitStack
from datetime import timedelta

import pytest
from asgiref.sync import sync_to_async
from django.db import DataError, connection, transaction
from django.db.transaction import TransactionManagementError
from django.test import TestCase

from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.db.queries import rows
from queues.errors import Overdue
from queues.models import Job, Namespace
from queues.tasks import Snooze, task
from queues.tasks.compat import task_finished, task_started
from queues.tasks.testing import run_jobs
from tests.support import tasks
from tests.support.deck import backdate, operator, target


@pytest.fixture(autouse=True, params=["autocommit", "read committed", "repeatable read"])
def begin(request):
    """Call it once the controls have been used."""

    def begin():
        if request.param != "autocommit":
            stack.enter_context(transaction.atomic())
            rows(f"SET TRANSACTION ISOLATION LEVEL {request.param}")
        return connection.connection

    with ExitStack() as stack:
        yield begin


@task
async def where():
    return await sync_to_async(lambda: [threading.get_ident(), Job.objects.count()])()


@task
def enqueue_on_commit():
    transaction.on_commit(tasks.echo.using(queue_name="other").enqueue)


@task
def write_then_fail():
    Namespace.objects.create(name="written")
    raise ValueError("afterwards")


@task
def divide_by_zero():
    rows("SELECT 1 / 0")


@task
def snooze(seconds):
    raise Snooze(timedelta(seconds=seconds))


@task
def enqueue_itself():
    enqueue_itself.enqueue()


@task(schedule_to_start=timedelta(hours=1))
def urgent():
    pass


def test_jobs_run_by_priority_on_the_callers_thread_and_connection(begin):
    driver = begin()
    last, first = where.enqueue(), tasks.echo.using(priority=1).enqueue(1)
    results = run_jobs()
    assert [result.id for result in results] == [first.id, last.id]
    last.refresh()
    assert last.return_value == results[1].return_value == [threading.get_ident(), 1]
    assert connection.connection is driver
    assert run_jobs() == []


def test_a_job_that_a_job_enqueues_on_commit_runs_once(begin):
    begin()
    with TestCase.captureOnCommitCallbacks(execute=True):
        enqueue_on_commit.enqueue()
        assert [result.task.name for result in run_jobs()] == ["enqueue_on_commit", "echo"]
    assert not Job.objects.exists()


def test_a_paused_queue_waits_and_a_retry_waits_for_its_time(begin):
    pause(operator, target("other"))
    set_limits(operator, target(), {"max_attempts": 3})
    begin()
    held = tasks.echo.using(queue_name="other").enqueue()
    heard = []

    def receiver(signal, task_result, **kwargs):
        heard.append((signal is task_started, task_result.status, sys.exc_info()[0]))

    task_started.connect(receiver)
    task_finished.connect(receiver)
    tasks.fail_first.enqueue(2)
    results = run_jobs(ahead=timedelta(minutes=1))
    assert [result.status for result in results] == ["READY", "READY", "SUCCESSFUL"]
    started = (True, "RUNNING", None)
    assert heard == [started, (False, "READY", ValueError)] * 2 + [
        started,
        (False, "SUCCESSFUL", None),
    ]
    held.refresh()
    assert held.attempts == 0


def test_a_tasks_error_is_recorded_then_raised_and_its_writes_stay(begin):
    begin()
    failing, _ = write_then_fail.enqueue(), tasks.echo.enqueue()
    with pytest.raises(ValueError, match="afterwards"):
        run_jobs(raise_errors=True)
    failing.refresh()
    assert failing.status == "FAILED"
    assert Namespace.objects.filter(name="written").exists()
    assert [result.status for result in run_jobs()] == ["SUCCESSFUL"]


def test_a_task_that_spoils_the_transaction_fails_alone(begin):
    begin()
    divide_by_zero.enqueue()
    tasks.misbehave.enqueue("open atomic block")
    tasks.misbehave.enqueue("exit")
    tasks.count_namespaces.enqueue()
    *failed, counted = run_jobs()
    causes = [result.errors[0].exception_class for result in failed]
    assert causes == [DataError, TransactionManagementError, SystemExit]
    assert counted.return_value == 1


def test_ctrl_c_reaches_the_caller(begin):
    begin()
    tasks.misbehave.enqueue("interrupt")
    with pytest.raises(KeyboardInterrupt):
        run_jobs()


def test_a_snooze_is_no_error_and_ahead_is_spent_as_time_would_be(begin):
    begin()
    snooze.enqueue(3600)
    assert [result.status for result in run_jobs(raise_errors=True)] == ["READY"]
    assert len(run_jobs(ahead=timedelta(hours=2.5))) == 2
    assert Job.objects.get().spent == 0


@pytest.mark.parametrize(("endless", "args"), [(snooze, [0]), (enqueue_itself, [])])
def test_it_never_loops_for_ever(begin, endless, args):
    begin()
    endless.enqueue(*args)
    with pytest.raises(RuntimeError, match=rf"after 3 attempts.*{endless.name}"):
        run_jobs(limit=3)
    assert Job.objects.get().state == "waiting"


def test_a_job_that_missed_its_start_fails_and_says_when_the_clock_began(begin):
    begin()
    result = urgent.enqueue()
    backdate("deck_job", 7200, "overdue_at")
    assert run_jobs() == []
    result.refresh()
    assert result.errors[0].exception_class is Overdue
    assert "even if the transaction that enqueued it committed later" in result.errors[0].traceback


def test_a_bare_number_for_ahead_is_refused_by_name():
    with pytest.raises(TypeError, match="`ahead` takes a timedelta, not int"):
        run_jobs(ahead=5)
