"""Runs sync tasks, each on a thread that is started when first needed and then reused."""

import threading
from contextlib import suppress
from contextvars import Context
from queue import SimpleQueue

from queues.tasks.stopping import current_run
from queues.tasks.worker import connections
from queues.tasks.worker.runs import Run
from queues.tasks.worker.starts import Starts


class ThreadRunner:
    """Not a `ThreadPoolExecutor`, whose futures would cost more than a small task."""

    def __init__(self, most_threads: int, starts: Starts) -> None:
        self.most_threads, self.threads = most_threads, 0
        self.starts = starts
        self.waiting: SimpleQueue[Run] = SimpleQueue()
        self.unfinished: set[Run] = set()

    def start(self, runs: list[Run]) -> None:
        self.unfinished.update(runs)
        while self.threads < min(len(self.unfinished), self.most_threads):
            threading.Thread(target=self._serve, name="deck-task", daemon=True).start()
            self.threads += 1
        for run in runs:
            self.waiting.put(run)

    def _serve(self) -> None:
        while True:
            run = self.waiting.get()
            if began := self.starts.begin(run):
                # Only a signal's receiver can raise here, and the thread must outlive it.
                with suppress(BaseException):
                    Context().run(self._run, run)
            self.unfinished.remove(run)
            if began:
                self.starts.end(run)
            del run

    def _run(self, run: Run) -> None:
        if not run.prepare():
            return
        current_run.set(run)
        try:
            run.send_started()
            try:
                value = run.call()
            finally:
                dropped = connections.release()
            if dropped:
                raise dropped
            run.succeed(value)
        except BaseException as cause:  # Even SystemExit fails only its job.
            run.fail(cause)
            run.send_finished()
        else:
            run.send_finished()
        finally:
            connections.release()  # The receivers may have used connections too.
            connections.close_caches()
