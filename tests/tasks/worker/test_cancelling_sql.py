"""`cancel_sql` ends a run's own SQL, and nobody else's."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import OperationalError, connection
from django.db import connections as databases

from deck.environment import database_settings
from queues.db.queries import rows
from queues.tasks.worker import connections
from tests.support import wait_until
from tests.tasks.worker.jobs import FakeRun, as_job

LOCK = 7_100_013


@pytest.fixture
def threads(own_pools, monkeypatch):
    """While this lasts, `blocked` blocks."""
    rows("SELECT pg_advisory_lock(%s)", [LOCK])
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 60)
    with ThreadPoolExecutor(4) as threads:
        yield threads
        rows("SELECT pg_advisory_unlock_all()")


def blocked(alias="default"):
    with databases[alias].cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock_shared(%s)", [LOCK])
    return "ran"


def blocked_in_async():
    async def task():
        async with ThreadSensitiveContext():
            try:
                await sync_to_async(blocked)()
            finally:
                await sync_to_async(connections.release)()

    asyncio.run(task())


def wait_for_blocked(count):
    sql = """SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database
             WHERE datname = current_database() AND objid = %s AND NOT granted"""
    wait_until(lambda: len(rows(sql, [LOCK])) == count)


def assert_cancelled(future):
    with pytest.raises(OperationalError) as caught:
        future.result(30)
    assert isinstance(caught.value.__cause__, psycopg.errors.QueryCanceled)


def assert_unharmed(future):
    rows("SELECT pg_advisory_unlock_all()")
    assert future.result(30) == "ran"


@pytest.mark.parametrize("task", [blocked, blocked_in_async])
def test_only_that_runs_sql_is_cancelled(threads, task):
    culprit = threads.submit(as_job, run := FakeRun(), task)
    neighbour = threads.submit(as_job, FakeRun(), blocked)
    wait_for_blocked(2)
    connections.cancel_sql(run)
    assert_cancelled(culprit)
    assert_unharmed(neighbour)


def test_no_other_job_gets_a_connection_that_a_cancel_was_sent_for(threads, own_pools):
    culprit = threads.submit(as_job, run := FakeRun(), blocked)
    wait_for_blocked(1)
    connections.cancel_sql(run)
    assert_cancelled(culprit)
    assert run.saw_stop  # So if it swallows the error, it is not recorded as done.
    [pool] = own_pools.values()
    assert not pool.idle


def test_sql_is_cancelled_on_another_alias_behind_pgbouncer(threads, pgbouncer_url, monkeypatch):
    other = connection.settings_dict | database_settings(pgbouncer_url)
    monkeypatch.setitem(databases.settings, "other", other)
    culprit = threads.submit(as_job, run := FakeRun(), blocked, "other")
    neighbour = threads.submit(as_job, FakeRun(), blocked, "other")
    wait_for_blocked(2)
    connections.cancel_sql(run)
    assert_cancelled(culprit)
    assert_unharmed(neighbour)


def test_a_connection_that_has_gone_to_another_job_is_left_alone(threads):
    def backend():
        return rows("SELECT pg_backend_pid()")

    gave_back, end = threading.Event(), threading.Event()

    def lingering():
        used = backend()
        connections.release()
        gave_back.set()
        end.wait(30)
        return used

    first = threads.submit(as_job, run := FakeRun(), lingering)
    assert gave_back.wait(30)
    used = []
    second = threads.submit(as_job, FakeRun(), lambda: used.extend(backend()) or blocked())
    wait_for_blocked(1)
    connections.cancel_sql(run)
    end.set()
    assert first.result(30) == used
    assert_unharmed(second)
