"""An operator who controls the gated queues, and writes down what Deck then says of them."""

import threading
import time
from collections.abc import Callable
from urllib.parse import quote

from chaos import plan
from chaos.api import Api, expect
from chaos.controls import Operator, new_token
from chaos.database import Database
from chaos.gated.fleet import GatedFleet
from chaos.records import Evidence, Reading
from queues.access import Role

MOVES = ("pause", "timed pause")
WATCH_SECONDS = 4
# Only gates that are certainly dead. Deck's word is void if a live one is forgotten.
DEAD_GATES = """
    SELECT name FROM deck_worker
    WHERE engine IN ('celery', 'rq') AND gone_at IS NULL AND build = ANY (%s)
"""


class GateOperator(Operator):
    def __init__(
        self, seed: int, api: Api, evidence: Evidence, fleet: GatedFleet, database: Database
    ) -> None:
        super().__init__("gatekeeper", seed, api, evidence.requests)
        self.readings, self.fleet, self.database = evidence.gated.readings, fleet, database
        self.viewer, self.worker = (
            new_token("viewer", Role.VIEWER),
            new_token("reaper", Role.WORKER),
        )
        self.unconfirmed = set(MOVES)  # The moves that Deck has yet to confirm once.

    def work(self, stopping: threading.Event) -> None:
        while True:
            moves = sorted(self.unconfirmed or MOVES)
            for move in self.random.sample(moves, len(moves)):
                if stopping.wait(self.random.uniform(0.3, 1)):
                    return
                self._forget_dead_gates()
                if self._try(move, self.random.choice(plan.GATED_QUEUES)):
                    self.unconfirmed.discard(move)

    def _try(self, move: str, queue: str) -> bool:
        """Whether Deck confirmed it."""
        timed = move == "timed pause"
        self.send("pause", queue, "default", 2 if timed else None)
        confirmed = self._watch(queue, lambda reading: reading.stopped and not reading.running)
        time.sleep(self.random.uniform(0.5, 1.5))
        if not timed:
            self.insist("resume", queue, "default")
        return confirmed

    def _watch(self, queue: str, until: Callable[[Reading], bool]) -> bool:
        deadline = time.monotonic() + WATCH_SECONDS
        while time.monotonic() < deadline:
            asked = time.time()
            if response := self.api.ask(self.viewer, "GET", f"task-queues/{queue}", None):
                answered, state = time.time(), expect(response, 200)
                stopped = state["summary"].startswith("Paused")
                reading = Reading(queue, asked, answered, stopped, state["running"]["at_least"])
                self.readings.append(reading)
                if until(reading):
                    return True
            time.sleep(0.1)
        return False

    def _forget_dead_gates(self) -> None:
        builds = [build for worker in self.fleet.workers for build in worker.past_builds]
        for (name,) in self.database.rows(DEAD_GATES, builds):
            if response := self.api.ask(self.worker, "DELETE", f"gates/{quote(name, '')}", None):
                expect(response, 200)
