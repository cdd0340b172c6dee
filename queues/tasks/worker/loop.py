"""Runs async tasks on one event loop, which has a thread of its own."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any

import uvloop
from asgiref.sync import SyncToAsync, ThreadSensitiveContext, sync_to_async

from queues.tasks.backend import DeckBackend
from queues.tasks.compat import task_finished, task_started
from queues.tasks.signals import only_logs, send
from queues.tasks.stopping import current_run
from queues.tasks.worker import connections
from queues.tasks.worker.runs import Run

THREADS = SyncToAsync.context_to_thread_executor
# A task that never waits then never goes through the loop's queue. Python 3.11 cannot do that.
EAGER: dict[str, Any] = {"eager_start": True} if sys.version_info >= (3, 12) else {}
Announce = Callable[..., Awaitable[None] | None]
_send_on_thread = sync_to_async(send)
_release = sync_to_async(partial(connections.release, thread_ends=True))


class LoopRunner:
    def __init__(self, on_end: Callable[[Run], None]) -> None:
        self.loop = uvloop.new_event_loop()
        self.on_end = on_end
        self.running: dict[Run, asyncio.Task[None]] = {}  # The loop holds its tasks weakly.
        self.calling: set[Run] = set()
        threading.Thread(target=self._serve, name="deck-loop", daemon=True).start()

    def start(self, runs: list[Run]) -> None:
        if runs:
            self.loop.call_soon_threadsafe(self._create_tasks, runs, context=Context())

    def _serve(self) -> None:
        asyncio.set_event_loop(self.loop)
        while True:
            # asyncio lets these two escape from anything that a task has spawned.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    def _create_tasks(self, runs: list[Run]) -> None:
        # The project's receivers may block or query, so they are kept off the loop.
        inline = only_logs(task_started) and only_logs(task_finished)
        interrupt = self._interrupt
        create: Callable[..., asyncio.Task[None]] = self.loop.create_task
        if self.loop.get_task_factory() is None:
            create = partial(asyncio.Task, loop=self.loop, **EAGER)
        for run in runs:
            if not run.prepare():
                self.on_end(run)
                continue
            run.interrupt = interrupt
            task = create(self._run(run, inline))
            if not task.done():
                self.running[run] = task

    def _interrupt(self, run: Run) -> None:
        def cancel() -> None:
            if run in self.calling:  # Never the signals or the report around the task.
                self.running[run].cancel()

        self.loop.call_soon_threadsafe(cancel)

    async def _run(self, run: Run, inline: bool) -> None:
        current_run.set(run)
        # As in a request, its `sync_to_async` calls get a thread and connections of their own.
        # Entering and leaving the context with `async with` would cost more than a small task.
        SyncToAsync.thread_sensitive_context.set(context := ThreadSensitiveContext())
        has_thread = not inline
        announce: Announce = send if inline else _send_on_thread
        try:
            if sending := announce(task_started, DeckBackend, run.result):
                await sending
            self.calling.add(run)
            try:
                if run.stop:
                    raise asyncio.CancelledError
                value = await run.call()
            finally:
                self.calling.discard(run)
                has_thread = context in THREADS
                dropped = await _release() if has_thread else None
            if dropped:
                raise dropped
            run.succeed(value)
        except BaseException as cause:  # Even SystemExit fails only its job.
            run.fail(cause)
            # Sent while the exception is being handled, for receivers that report it.
            if sending := announce(task_finished, DeckBackend, run.result):
                await sending
        else:
            if sending := announce(task_finished, DeckBackend, run.result):
                await sending
        finally:
            self.running.pop(run, None)
            self.on_end(run)
            if not inline:
                await _release()
            if has_thread:
                THREADS.pop(context).shutdown(wait=False)
