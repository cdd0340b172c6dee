"""Stage a race: hold one side inside its transaction until the other is seen to be blocked."""

import threading
from concurrent.futures import Future
from contextlib import contextmanager

import psycopg
from django.db import connection, transaction

from queues.dispatch.claim import CLAIM
from tests.support import wait_until

BLOCKED = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND cardinality(pg_blocking_pids(pid)) > 0
"""


def connect():
    return psycopg.connect(**connection.get_connection_params())


def in_thread(function, *args, **kwargs):
    """Run it on its own database connection, and return a future."""
    future = Future()

    def run():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)
        finally:
            connection.close()

    threading.Thread(target=run, daemon=True).start()
    return future


def blocked(function, *args, **kwargs):
    """`in_thread`, returning only once the database reports that it waits for a lock."""
    with connect() as watcher:
        watcher.autocommit = True
        before = watcher.execute(BLOCKED).fetchone()[0]
        future = in_thread(function, *args, **kwargs)
        wait_until(lambda: future.done() or watcher.execute(BLOCKED).fetchone()[0] > before)
    assert not future.done(), f"It did not wait, and gave {future.result()!r}"
    return future


@contextmanager
def uncommitted(function, *args, **kwargs):
    """Run a control, and commit it only when the block ends."""
    done, release = Future(), threading.Event()

    def run():
        with transaction.atomic():
            result = function(*args, **kwargs)
            connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            done.set_result(result)
            release.wait(60)

    thread = in_thread(run)
    wait_until(lambda: done.done() or thread.done())
    try:
        yield done.result() if done.done() else thread.result()
    finally:
        release.set()
        thread.result(30)


@contextmanager
def uncommitted_claim(queue="default", slots=1, **params):
    """Run the claim function, and commit it only when the block ends. Yields its answer."""
    defaults = {"namespace": "default", "engine": "django", "worker": "slow", "build": ""}
    defaults |= {"request": "slow", "timeout": 300, "queue": queue, "slots": slots}
    defaults |= {"tasks": None, "alone": None, "bytes": None}
    with connect() as other:
        yield other.execute(CLAIM, defaults | params).fetchone()[0]
