"""The threads on which an async job makes its sync calls."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from django.db import connections as databases
from django.db.transaction import TransactionManagementError

from queues.tasks.worker import connections

MOST_IDLE = 32  # Threads are kept, because starting one costs a good part of a query.

_idle: list[ThreadPoolExecutor] = []
os.register_at_fork(after_in_child=_idle.clear)  # A process that a task forks has none of them.

_of_this_job: ContextVar["JobThreads"] = ContextVar("deck_threads")


class JobThreads:
    def __init__(self) -> None:
        self.own: ThreadPoolExecutor | None = None
        self.shared_calls: list[None] = []  # One for each that is running. A list needs no lock.

    def call_shared(self, function: Callable[..., Any], *args: Any) -> Any:
        self.shared_calls.append(None)
        try:
            return connections.call_and_release(function, *args)
        finally:
            self.shared_calls.pop()

    async def release(self) -> TransactionManagementError | None:
        """Waits for the calls on its own thread, which another job may then have."""
        thread, self.own = self.own, None
        if thread is None:
            connections.forget_job()
            return None
        dropped = await asyncio.wrap_future(thread.submit(copy_context().run, _clear_thread))
        if len(_idle) < MOST_IDLE:
            _idle.append(thread)
        else:
            thread.shutdown(wait=False)
        return dropped


def _clear_thread() -> TransactionManagementError | None:
    """The next job gets new connection objects. This one may have set a tenant on its own."""
    dropped = connections.release(close_all=True)
    for wrapper in databases.all(initialized_only=True):
        del databases[wrapper.alias]
    return dropped


def begin() -> JobThreads:
    _of_this_job.set(threads := JobThreads())
    return threads


def current() -> JobThreads:
    return _of_this_job.get(None) or JobThreads()


class _OwnThread(Executor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        threads = current()
        if threads.own is None:
            try:
                threads.own = _idle.pop()
            except IndexError:
                threads.own = ThreadPoolExecutor(1, "deck-async")
        return threads.own.submit(fn, *args, **kwargs)


async def context_for_jobs() -> Context:
    """In its copies, each job's `sync_to_async` calls get a thread of their own."""
    # It is never left, which would fail the calls of whatever outlives its job.
    await ThreadSensitiveContext(executor=_OwnThread()).__aenter__()  # type: ignore[no-untyped-call]
    return copy_context()
