"""An operator who controls the gated queues, and writes down what Deck then says of them."""

import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from chaos import plan, timeline
from chaos.api import Api, expect
from chaos.controls import Operator, new_token
from chaos.database import Database
from chaos.gated.checks import in_force
from chaos.gated.fleet import GatedFleet
from chaos.gated.load import notes
from chaos.records import Evidence, Reading
from queues.access import Role

MOVES = ("pause", "timed pause", "cap", "rate")
VALUES = {"cap": (1, 2, 5), "rate": (3, 5, 10)}
LEAST_STARTS = 5  # For a limit to count as tried.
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
        self.gated, self.fleet, self.database = evidence.gated, fleet, database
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
                make = self._limit if move in VALUES else self._pause
                if make(move, self.random.choice(plan.GATED_QUEUES)):
                    self.unconfirmed.discard(move)

    def _limit(self, move: str, queue: str) -> bool:
        """Whether it was confirmed and tried. Until once it is, no other limit may hide it."""
        first = move in self.unconfirmed
        value = VALUES[move][0] if first else self.random.choice(VALUES[move])
        if first or self.random.random() < 0.7:
            self.send("rate" if move == "cap" else "cap", queue)
        self.send(move, queue, value=value)
        if not self._watch(queue, lambda reading: in_force(reading, move) == value):
            return False
        since = time.time()
        time.sleep(self.random.uniform(2, 4))
        return not first or self._starts(queue, since) >= LEAST_STARTS

    def _starts(self, queue: str, since: float) -> int:
        runs = (run for run in notes() if run.event == "started" and run.at > since)
        return sum(self.gated.sent[run.number].queue == queue for run in runs)

    def _pause(self, move: str, queue: str) -> bool:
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
                reading = _reading(queue, asked, time.time(), expect(response, 200))
                self.gated.readings.append(reading)
                if until(reading):
                    return True
            time.sleep(0.1)
        return False

    def _forget_dead_gates(self) -> None:
        builds = [build for worker in self.fleet.workers for build in worker.past_builds]
        for (name,) in self.database.rows(DEAD_GATES, builds):
            if response := self.api.ask(self.worker, "DELETE", f"gates/{quote(name, '')}", None):
                expect(response, 200)


def _reading(queue: str, asked: float, answered: float, state: dict[str, Any]) -> Reading:
    progress = state["limit_progress"]
    limits = {
        limit: state["limits"][name]
        for limit, name in timeline.LIMITS.items()
        if progress and name not in progress["not_in_force"]
    }
    stopped = state["summary"].startswith("Paused")
    return Reading(queue, asked, answered, stopped, state["running"]["at_least"], **limits)
