"""Runs async tasks on one event loop, which has a thread of its own.

A run passes from a signal thread (`_start`) to the loop (`_run`) and back (`_finish`). Its context
variables go with it, so the task sees those that a receiver has set.
"""

import asyncio
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

import uvloop

from queues.tasks.stopping import current_run
from queues.tasks.worker import connections, job_threads
from queues.tasks.worker.runs import Run
from queues.tasks.worker.signal_threads import SignalThreads
from queues.tasks.worker.starts import Starts

# A task that never waits then never goes through the loop's queue. Python 3.11 cannot do that.
EAGER: dict[str, Any] = {"eager_start": True} if sys.version_info >= (3, 12) else {}

STALLED_AFTER_SECONDS = 0.1
LOOK_SECONDS = 0.05


class _Loop(uvloop.Loop):
    """A call on the threads that jobs share, as by `asyncio.to_thread`, keeps no connection."""

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        if executor is None:
            func = partial(job_threads.current().call_shared, func)
        return super().run_in_executor(executor, func, *args)


class LoopRunner:
    def __init__(self, starts: Starts) -> None:
        self.loop = _Loop()
        self.signal_threads = SignalThreads()
        self.starts = starts
        self.pinged_at: float | None = None  # Until the loop answers.
        self.running: dict[Run, asyncio.Task[None]] = {}  # The loop refers to its tasks weakly.
        self.calling: set[Run] = set()
        threading.Thread(target=self._serve, name="deck-loop", daemon=True).start()
        made = asyncio.run_coroutine_threadsafe(job_threads.context_for_jobs(), self.loop)
        self.context = made.result()

    def start(self, runs: list[Run]) -> None:
        for run in runs:
            self.context.run(self.signal_threads.call, self._start, run)

    def ping(self) -> None:
        if self.pinged_at is None and self.calling:
            self.pinged_at = time.monotonic()
            self.loop.call_soon_threadsafe(setattr, self, "pinged_at", None)

    def stalled_for(self) -> float:
        pinged_at = self.pinged_at
        return 0 if pinged_at is None else time.monotonic() - pinged_at

    def is_stalled(self) -> bool:
        return self.stalled_for() > STALLED_AFTER_SECONDS

    def unfinished(self) -> set[Run]:
        return {*self.calling.copy(), *self.running.copy()}

    def _serve(self) -> None:
        asyncio.set_event_loop(self.loop)
        while True:
            # asyncio lets these two escape from anything that a task has spawned.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    def _start(self, run: Run) -> None:
        if not self.starts.begin(run):
            return
        began = time.monotonic()
        if not run.prepare():
            self.starts.end(run)
            return
        current_run.set(run)
        try:
            run.send_started()
        except BaseException as cause:  # Such as SystemExit, which `send_robust` lets through.
            run.fail(cause)
            self._finish(run, cause)
        else:
            self.starts.wait_again(run, began)
            self.loop.call_soon_threadsafe(self._create_task, run)

    def _create_task(self, run: Run) -> None:
        run.interrupt = self._interrupt
        if self.loop.get_task_factory() is None:
            task = asyncio.Task(self._run(run), loop=self.loop, **EAGER)
        else:
            task = self.loop.create_task(self._run(run))
        if not task.done():
            self.running[run] = task

    def _interrupt(self, run: Run) -> None:
        def cancel() -> None:
            if run in self.calling:  # Never the release of its connections.
                run.saw_stop = True
                self.running[run].cancel()

        self.loop.call_soon_threadsafe(cancel)

    async def _run(self, run: Run) -> None:
        if not self.starts.begin(run):  # Another task has kept the loop.
            self.running.pop(run, None)
            self.signal_threads.call(run.send_given_back)
            return
        threads = job_threads.begin()
        try:
            self.calling.add(run)
            try:
                if run.stop:
                    raise asyncio.CancelledError
                value = await run.call()
            finally:
                self.calling.discard(run)
                # A cancel leaves these running. So the job has not stopped, and may be killed.
                while run.stop and threads.shared_calls:
                    await asyncio.sleep(LOOK_SECONDS)
                dropped = await threads.release()
                connections.close_caches()
            if dropped:
                raise dropped
            run.succeed(value)
        except BaseException as cause:  # Even SystemExit fails only its job.
            run.fail(cause)
            self.signal_threads.call(self._finish, run, cause)
        else:
            self.signal_threads.call(self._finish, run, None)
        finally:
            self.running.pop(run, None)

    def _finish(self, run: Run, cause: BaseException | None) -> None:
        try:
            if cause is None:
                run.send_finished()
            else:
                try:
                    raise cause  # `sys.exc_info()` belongs to a thread.
                except BaseException:
                    run.send_finished()
        finally:
            self.starts.end(run)
