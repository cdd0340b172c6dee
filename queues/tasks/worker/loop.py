"""Runs async tasks on one event loop, which has a thread of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from functools import partial

import uvloop
from asgiref.sync import SyncToAsync, ThreadSensitiveContext, sync_to_async
from django.dispatch import Signal

from queues.tasks.backend import DeckBackend
from queues.tasks.compat import only_logs, task_finished, task_started
from queues.tasks.stopping import current_stop
from queues.tasks.worker import connections
from queues.tasks.worker.runs import Run

THREADS = SyncToAsync.context_to_thread_executor
_release = sync_to_async(partial(connections.release, thread_ends=True))


def _send(signal: Signal, run: Run, inline: bool) -> Awaitable[object] | None:
    if inline:
        signal.send_robust(DeckBackend, task_result=run.result)
        return None
    return sync_to_async(signal.send_robust)(DeckBackend, task_result=run.result)


class LoopRunner:
    def __init__(self, on_end: Callable[[Run], None]) -> None:
        self.loop = uvloop.new_event_loop()
        self.on_end = on_end
        self.running: dict[Run, asyncio.Task[None]] = {}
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
        for run in runs:
            run.interrupt = interrupt
            self.running[run] = self.loop.create_task(self._run(run, inline))

    def _interrupt(self, run: Run) -> None:
        def cancel() -> None:
            if run in self.calling:  # Never the signals or the report around the task.
                self.running[run].cancel()

        self.loop.call_soon_threadsafe(cancel)

    async def _run(self, run: Run, inline: bool) -> None:
        current_stop.set(lambda: run.stop)
        # As in a request, its `sync_to_async` calls get a thread and connections of their own.
        async with ThreadSensitiveContext() as context:
            try:
                if sending := _send(task_started, run, inline):
                    await sending
                self.calling.add(run)
                try:
                    if run.stop:
                        raise asyncio.CancelledError
                    value = await run.call()
                finally:
                    self.calling.discard(run)
                    dropped = await _release() if context in THREADS else None
                if dropped:
                    raise dropped
                run.succeed(value)
            except BaseException as cause:  # Even SystemExit fails only its job.
                run.fail(cause)
                # Sent while the exception is being handled, for receivers that report it.
                if sending := _send(task_finished, run, inline):
                    await sending
            else:
                if sending := _send(task_finished, run, inline):
                    await sending
            finally:
                del self.running[run]
                self.on_end(run)
                if not inline:
                    await _release()
