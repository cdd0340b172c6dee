"""Inside a test's transaction, makes a task's code behave as it does in a worker's autocommit."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connections
from django.db.transaction import TransactionManagementError
from django.test import TestCase
from psycopg.pq import TransactionStatus

from queues.tasks.worker.connections import left_open, transaction_status

SAVEPOINT = "deck_run_jobs"


@contextmanager
def as_if_committed() -> Iterator[None]:
    """`on_commit` callbacks run at the end, and a failed statement does not break the test."""
    with ExitStack() as stack:
        for wrapper in connections.all(initialized_only=True):
            if wrapper.in_atomic_block:
                stack.enter_context(_in_a_test(wrapper))
        stack.enter_context(_closing_blocks())
        yield


@contextmanager
def _in_a_test(wrapper: Any) -> Iterator[None]:
    # Not `atomic`, which would undo a failed task's writes and refuse its `durable` blocks.
    _execute(wrapper, f"SAVEPOINT {SAVEPOINT}")
    earlier = len(wrapper.run_on_commit)
    try:
        with TestCase.captureOnCommitCallbacks(using=wrapper.alias, execute=True):
            try:
                yield
            finally:
                if _is_broken(wrapper):
                    del wrapper.run_on_commit[earlier:]
    finally:
        del wrapper.run_on_commit[earlier:]  # Or the test's own capture would run them again.
        if _is_broken(wrapper):
            wrapper.set_rollback(False)
            _execute(wrapper, f"ROLLBACK TO SAVEPOINT {SAVEPOINT}")
        _execute(wrapper, f"RELEASE SAVEPOINT {SAVEPOINT}")


@contextmanager
def _closing_blocks() -> Iterator[None]:
    """As in a worker, a transaction that is left open is rolled back, and fails the task."""
    depths = {one.alias: len(one.atomic_blocks) for one in connections.all(initialized_only=True)}
    dropped = None
    try:
        yield
    finally:
        for wrapper in connections.all(initialized_only=True):
            while len(wrapper.atomic_blocks) > depths.get(wrapper.alias, 0):
                dropped = left_open(wrapper)
                wrapper.atomic_blocks[-1].__exit__(TransactionManagementError, dropped, None)
    if dropped:
        raise dropped


def _is_broken(wrapper: Any) -> bool:
    return bool(wrapper.get_rollback()) or transaction_status(wrapper) == TransactionStatus.INERROR


def _execute(wrapper: Any, sql: str) -> None:
    with wrapper.cursor() as cursor:
        cursor.execute(sql)
