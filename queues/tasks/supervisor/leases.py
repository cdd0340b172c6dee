"""The supervisor's use of the database, on a thread of its own so that an outage delays no kill."""

import heapq
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from queue import Empty, SimpleQueue

from django.db import Error, connection

from queues.db.connections import use_own_connection
from queues.dispatch import finish, workers
from queues.errors import Busy, SchemaOutdated
from queues.tasks.supervisor.deaths import Death
from queues.tasks.worker.logs import log, log_failure
from queues.tasks.worker.shared import Begun

RETRY_SECONDS = 0.5
# The server may still commit a dead child's last claim, once that has got its lock.
LOOK_AGAIN_SECONDS = (1, 3, 10, 30)

Step = Callable[[], None]


class Leases(threading.Thread):
    def __init__(self, namespaces: Sequence[str]) -> None:
        super().__init__(name="deck-leases", daemon=True)
        self.namespaces = namespaces
        self.inbox: SimpleQueue[tuple[float, Step]] = SimpleQueue()
        self.unsettled: dict[str, Death] = {}
        self.asking: set[str] = set()
        self.awaited = True  # False once the supervisor has stopped, so that nothing is delayed.

    def settle(self, death: Death) -> None:
        """The child's name is in `unsettled` until its jobs are given back, retried or failed."""
        self.unsettled[death.worker] = death
        for delay in (0, *(LOOK_AGAIN_SECONDS if death.was_claiming else ())):
            self.inbox.put((time.monotonic() + delay, partial(self._settle, death)))

    def owed(self) -> list[str]:
        """The unsettled children that may have had jobs, so that an exit must wait for them."""
        return [name for name, death in self.unsettled.copy().items() if death.had_served]

    def ask_which_should_stop(
        self,
        worker: str,
        running: set[Begun],
        answer: Callable[[list[int]], None],
        *,
        shutting_down: bool,
    ) -> None:
        """For a frozen child, which cannot ask. A job that has lost its lease should stop too."""

        def ask() -> None:
            if shutting_down:  # Its silence would soon be taken for its death.
                for namespace in self.namespaces:
                    workers.announce_shutdown(namespace, worker)
            fine = {(one.id, one.attempt) for one in self._leases(worker) if not one.stop}
            answer(sorted(one.job for one in running - fine))
            self.asking.remove(worker)

        if worker not in self.asking:
            self.asking.add(worker)
            self.inbox.put((time.monotonic(), ask))

    def run(self) -> None:
        use_own_connection()
        steps: list[tuple[float, int, Step]] = []
        order, failing = count(), False
        while True:
            with suppress(Empty):
                wait = max(0, steps[0][0] - time.monotonic()) if steps else None
                at, step = self.inbox.get(timeout=wait)
                heapq.heappush(steps, (at, next(order), step))
                continue
            step = heapq.heappop(steps)[2]
            try:
                step()
                failing = False
            except (Error, Busy) as error:
                if self.awaited and not failing:
                    log.warning("supervisor_delayed", error=str(error))
                failing = True
                heapq.heappush(steps, (time.monotonic() + RETRY_SECONDS, next(order), step))
            connection.close()  # It is needed too seldom to be kept.

    def _settle(self, death: Death) -> None:
        leases = self._leases(death.worker)
        reports = [death.report(one.id, one.attempt, should_stop=bool(one.stop)) for one in leases]
        accepted = finish.finish(reports)
        for lease, report in zip(leases, reports, strict=True):
            if lease.id in accepted and (error := report.get("error")):
                log_failure(lease.id, lease.task, lease.stop or error["type"], error["message"])
        with suppress(SchemaOutdated):  # It will merely be shown as silent.
            for namespace in self.namespaces:
                workers.deregister(namespace, death.worker)
        self.unsettled.pop(death.worker, None)

    def _leases(self, worker: str) -> list[workers.Leased]:
        return [one for name in self.namespaces for one in workers.leases_of(name, worker)]
