"""Reports ended runs in batches and renews the leases of the rest, on a thread of its own."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from django.db import Error, connection

from queues.controls import breaker
from queues.db.connections import use_own_connection
from queues.dispatch import finish
from queues.tasks.worker.logs import log
from queues.tasks.worker.progress import ProgressSaver
from queues.tasks.worker.runs import Run

# Under a third of the shortest zombie timeout. It is also how soon a cancel is heard.
HEARTBEAT_SECONDS = 1.0
RETRY_SECONDS = 0.5
# Below this, a report's delay is not worth sending.
LATE_SECONDS = 0.1
# A transaction costs as much as dozens of reports, so the first waits this long for others.
LINGER_SECONDS = 0.001
ENOUGH = 200
BATCH_BYTES = 32 * 1024 * 1024

OnBatch = Callable[[list[Run]], None]


class Reporter(threading.Thread):
    """Calls `on_ended` as it takes up a batch, and `on_reported` once the database has it.

    A failed run is given to `on_ended` only then too. Its slot must not be filled before the
    breaker has judged it.
    """

    def __init__(
        self, on_ended: OnBatch, on_reported: OnBatch, stay_in_touch: Callable[[], None]
    ) -> None:
        super().__init__(name="deck-reporter", daemon=True)
        self.on_ended, self.on_reported = on_ended, on_reported
        self.stay_in_touch = stay_in_touch
        self.leased: dict[int, Run] = {}  # By job: the latest attempt, until it is reported.
        self.overtaken: set[Run] = set()  # Earlier attempts, until they are.
        self.leased_lock = threading.Lock()
        self.ended: deque[Run] = deque()
        self.awaited = 1  # The thread is woken when this many runs have ended, and not for each.
        self.woken: SimpleQueue[None] = SimpleQueue()
        self.failed: list[Run] = []  # Of the batch in hand.
        self.failing = False
        self.progress = ProgressSaver()

    def end(self, run: Run) -> None:
        run.has_slot = False
        self.ended.append(run)
        if len(self.ended) >= self.awaited:
            self.awaited = sys.maxsize
            self.woken.put(None)

    def add_leased(self, runs: list[Run]) -> None:
        with self.leased_lock:
            for run in runs:
                if earlier := self.leased.get(run.lease.id):
                    earlier.ask_to_stop("lost")
                    self.overtaken.add(earlier)
                self.leased[run.lease.id] = run

    def unreported(self) -> list[Run]:
        with self.leased_lock:
            return [*self.leased.values(), *self.overtaken]

    def run(self) -> None:
        use_own_connection()
        batch: list[Run] = []
        next_heartbeat = 0.0
        while True:
            try:
                if time.monotonic() >= next_heartbeat:
                    self._heartbeat()
                    next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
                # A batch is kept until the database has taken it, however long that is away.
                if batch := batch or self._next_batch(next_heartbeat):
                    self._report(batch)
                    batch = []
                self.failing = False
            except Error as error:
                if not self.failing:
                    log.warning("report_delayed", error=str(error))
                self.failing = True
                connection.close()
                time.sleep(RETRY_SECONDS)

    def _next_batch(self, until: float) -> list[Run]:
        self._wait_for(1, until)
        if not self.ended:
            return []
        self._wait_for(min(len(self.leased), ENOUGH), time.monotonic() + LINGER_SECONDS)
        batch: list[Run] = []
        size = 0
        while self.ended and size < BATCH_BYTES:
            batch.append(run := self.ended.popleft())
            size += len(run.report.get("result", "")) or finish.LONGEST_TRACEBACK
        self.failed = [run for run in batch if "error" in run.report]
        if self.failed:
            finish.mark_overtaken([((run.source, run.lease.task), run.report) for run in batch])
        self.on_ended([run for run in batch if "error" not in run.report] if self.failed else batch)
        return batch

    def _wait_for(self, runs: int, until: float) -> None:
        with suppress(Empty):
            while True:
                self.awaited = runs  # Set before looking, so that no run's end is missed.
                if len(self.ended) >= runs:
                    return
                self.woken.get(timeout=max(0, until - time.monotonic()))

    def _report(self, batch: list[Run]) -> None:
        moment = time.monotonic()
        for run in batch:
            if moment - run.ended > LATE_SECONDS:
                run.report["ago"] = moment - run.ended
        accepted = finish.finish([run.report for run in batch], breaker.judge)
        with self.leased_lock:
            for run in batch:
                if self.leased.get(run.lease.id) is run:
                    del self.leased[run.lease.id]
                else:
                    self.overtaken.discard(run)
        if len(accepted) < len(batch):
            # After a failure, the first try may have committed and only its reply been lost.
            event = "results_refused_or_repeated" if self.failing else "results_refused"
            refused = [run.lease.id for run in batch if run.lease.id not in accepted]
            log.warning(event, jobs=refused)
        if self.failed:
            self.on_ended(self.failed)
        self.on_reported(batch)

    def _heartbeat(self) -> None:
        self.stay_in_touch()
        with self.leased_lock:
            runs = list(self.leased.values())
        if runs:
            renewals = finish.heartbeat((run.lease.id, run.lease.attempt) for run in runs)
            for run in runs:
                if renewal := renewals.get(run.lease.id):
                    run.renew(renewal)
                else:
                    run.ask_to_stop("lost")
        self.progress.save(runs)
