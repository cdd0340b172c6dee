"""Runs sync tasks, each on a thread that is started when first needed and then reused."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context

from queues.tasks.backend import DeckBackend
from queues.tasks.compat import task_finished, task_started
from queues.tasks.stopping import current_stop
from queues.tasks.worker import connections
from queues.tasks.worker.runs import Run


class ThreadRunner:
    def __init__(self, most_threads: int, on_end: Callable[[Run], None]) -> None:
        self.pool = ThreadPoolExecutor(most_threads, thread_name_prefix="deck-task")
        self.on_end = on_end

    def start(self, runs: list[Run]) -> None:
        for run in runs:
            self.pool.submit(Context().run, self._run, run)

    def _run(self, run: Run) -> None:
        current_stop.set(lambda: run.stop)
        try:
            task_started.send_robust(DeckBackend, task_result=run.result)
            try:
                value = run.call()
            finally:
                dropped = connections.release()
            if dropped:
                raise dropped
            run.succeed(value)
        except BaseException as cause:  # Even SystemExit fails only its job.
            run.fail(cause)
            # Sent while the exception is being handled, for receivers that report it.
            task_finished.send_robust(DeckBackend, task_result=run.result)
        else:
            task_finished.send_robust(DeckBackend, task_result=run.result)
        finally:
            self.on_end(run)
            connections.release()  # Receivers may have used them too.
