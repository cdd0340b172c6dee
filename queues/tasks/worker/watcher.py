"""A thread that notices late starts and jobs that ignore a stop, and shows that Python runs."""

import os
import signal
import threading
import time
from collections.abc import Callable

from queues.conf import STOP_WITHIN_SECONDS
from queues.tasks.worker import connections
from queues.tasks.worker.logs import log
from queues.tasks.worker.loop import LoopRunner
from queues.tasks.worker.reporter import Reporter
from queues.tasks.worker.runs import Run
from queues.tasks.worker.shared import Shared, clock
from queues.tasks.worker.starts import Starts

TICK_SECONDS = 0.2
CANCEL_EVERY_SECONDS = 1.0


class Watcher(threading.Thread):
    def __init__(
        self,
        shared: Shared,
        starts: Starts,
        loop: LoopRunner,
        reporter: Reporter,
        on_stuck: Callable[[], None],
    ) -> None:
        super().__init__(name="deck-watcher", daemon=True)
        self.shared, self.starts, self.loop, self.reporter = shared, starts, loop, reporter
        self.on_stuck = on_stuck
        self.stuck: set[Run] = set()
        self.canceller: threading.Thread | None = None

    def run(self) -> None:
        while True:
            self.shared.python_ran_at = clock()
            self.shared.loop_ran_at = clock() - int(self.loop.stalled_for() * 1000)
            self.loop.ping()
            self.starts.give_back_late()
            if self.shared.time_is_up:
                self.kill_process()
            self._find_stuck()
            time.sleep(TICK_SECONDS)

    def awaited(self) -> list[Run]:
        """The jobs that a kill has to wait for: those that can still end, or be reported."""
        lost = self.stuck
        if self.loop.stalled_for() > STOP_WITHIN_SECONDS:
            on_loop = self.loop.unfinished()
            if on_loop & lost:
                lost = lost | on_loop
        return [run for run in self.reporter.unreported() if run not in lost]

    def kill_process(self) -> None:
        """With its subprocesses. Its SQL goes first, or the server would run that to its end."""
        self.starts.close()  # The error of a cancelled statement is not why its job ended.
        self._cancel_sql(self._running())
        os.killpg(os.getpid(), signal.SIGKILL)

    def _running(self) -> list[Run]:
        return [run for run in self.reporter.unreported() if run.has_slot]

    def _find_stuck(self) -> None:
        runs = self._running()
        long_ago = time.monotonic() - STOP_WITHIN_SECONDS
        stuck = {run for run in runs if run.stop and run.asked_at < long_ago}
        for run in stuck - self.stuck:
            log.warning("stop_ignored", job=run.lease.id, task=run.lease.task, reason=run.stop)
        self.stuck, self.shared.busy = stuck, len(runs) - len(stuck)
        if stuck:
            self.on_stuck()
            # On another thread, since a database that is away must not make this one look frozen.
            if not (self.canceller and self.canceller.is_alive()):
                self.canceller = threading.Thread(target=self._keep_cancelling, daemon=True)
                self.canceller.start()

    def _keep_cancelling(self) -> None:
        while stuck := self.stuck:
            self._cancel_sql(list(stuck))
            time.sleep(CANCEL_EVERY_SECONDS)

    def _cancel_sql(self, runs: list[Run]) -> None:
        for run in runs:
            connections.cancel_sql(run)
