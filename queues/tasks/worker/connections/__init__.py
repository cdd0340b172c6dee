"""Does for each job what Django does around a request, and shares connections between jobs.

The request signals are not sent: other apps' receivers expect a request, and each signal would
cost an async job a thread. Of Django's own receivers, those for queries, connections and caches
are matched here, after each job. The URLconf, language and time zone end with the job's context.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from django.core.cache import close_caches
from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.transaction import TransactionManagementError
from psycopg.pq import TransactionStatus

from queues.tasks.stopping import Stoppable, current_run
from queues.tasks.worker.connections import pool
from queues.tasks.worker.connections.borrower import Borrower, this_thread
from queues.tasks.worker.connections.loan import CANCEL_SECONDS

__all__ = ["call_and_release", "cancel_sql", "close_caches", "forget_job", "install", "release"]

UNCOMMITTED = (TransactionStatus.INTRANS, TransactionStatus.INERROR)


@cache
def install() -> None:
    """From now on, jobs get their PostgreSQL connections from the worker's pools.

    Django has no hook before it connects, nor one for each new thread, but for this method.
    """
    create = connections.create_connection
    default: Any = create(DEFAULT_DB_ALIAS)
    default.close_pool()  # Starting up has opened it, and jobs will not use it.

    def create_connection(alias: str) -> BaseDatabaseWrapper:
        wrapper: BaseDatabaseWrapper = create(alias)
        if wrapper.vendor == "postgresql" and current_run.get(None) is not None:
            Borrower(wrapper)
        return wrapper

    connections.create_connection = create_connection  # type: ignore[method-assign]
    os.register_at_fork(after_in_child=pool.leave_to_parent)
    threading.Thread(target=pool.keep_closing_idle, name="deck-idle", daemon=True).start()


def release(*, close_all: bool = False) -> TransactionManagementError | None:
    """When a job is done with its thread. Returns an error if uncommitted work was dropped.

    `close_all` is for a thread that may not run another job.
    """
    dropped = _release_this_thread(close_all)
    forget_job()
    return dropped


def forget_job() -> None:
    if run := current_run.get(None):
        pool.forget(run)


def call_and_release(function: Callable[..., Any], *args: Any) -> Any:
    """For a thread that makes calls for many jobs, in any order."""
    this_thread.is_shared = True
    try:
        return function(*args)
    finally:
        this_thread.is_shared = False
        _release_this_thread(close_all=True)


def cancel_sql(run: Stoppable) -> None:
    """Cancel the SQL that this run is executing, and end its wait for a connection.

    For any thread. It never raises, and returns within `CANCEL_SECONDS`.
    """
    until = time.monotonic() + CANCEL_SECONDS
    # On threads, because before version 17 libpq has no timeout for a cancel.
    threads = []
    for loan in pool.interrupt(run):
        with suppress(RuntimeError):  # No thread can be started.
            (
                thread := threading.Thread(target=loan.cancel, name="deck-cancel", daemon=True)
            ).start()
            threads.append(thread)
    for thread in threads:
        thread.join(max(0, until - time.monotonic()))


def _release_this_thread(close_all: bool) -> TransactionManagementError | None:
    if not this_thread.has_connected:
        return None
    this_thread.has_connected = False
    dropped = None
    for wrapper in connections.all(initialized_only=True):
        wrapper.queries_log.clear()
        if wrapper.connection is None and not wrapper.in_atomic_block:
            continue
        with suppress(Error):
            if wrapper.in_atomic_block or transaction_status(wrapper) in UNCOMMITTED:
                dropped = left_open(wrapper)
                del connections[wrapper.alias]
                wrapper.close()
            elif borrower := Borrower.of(wrapper):
                borrower.give_back(reuse=True)
            elif close_all:
                wrapper.close()
            else:
                this_thread.has_connected = True  # It may stay so.
                wrapper.health_check_enabled = True  # Before the next job's first query.
                wrapper.close_if_unusable_or_obsolete()
    return dropped


def left_open(wrapper: BaseDatabaseWrapper) -> TransactionManagementError:
    return TransactionManagementError(
        f"The task left a transaction open on {wrapper.alias!r}, so it was rolled back."
    )


def transaction_status(wrapper: BaseDatabaseWrapper) -> TransactionStatus | None:
    """None unless it is connected through psycopg."""
    return getattr(getattr(wrapper.connection, "info", None), "transaction_status", None)
