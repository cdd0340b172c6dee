"""An operator who controls one gated queue, and writes down what Deck then says of it."""

import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from chaos import timeline
from chaos.api import Api, expect
from chaos.controls import Operator, new_token
from chaos.gated.checks import in_force
from chaos.gated.load import notes
from chaos.records import Evidence, Reading
from queues.access import Role

MOVES = ("pause", "cap", "rate")
VALUES = {"cap": (1, 2, 5), "rate": (3, 5, 10)}
LEAST_STARTS = 3  # Beyond those already running, for a limit to count as tried.
WATCH_SECONDS = 4


class GateOperator(Operator):
    def __init__(
        self,
        queue: str,
        seed: int,
        api: Api,
        evidence: Evidence,
        unconfirmed: set[str],
        dead_gates: Callable[[], list[str]],
    ) -> None:
        super().__init__(f"{queue}-operator", seed, api, evidence.requests)
        self.queue, self.gated = queue, evidence.gated
        self.unconfirmed, self.dead_gates = unconfirmed, dead_gates
        self.viewer = new_token(f"{queue}-viewer", Role.VIEWER)
        self.worker = new_token(f"{queue}-worker", Role.WORKER)

    def work(self, stopping: threading.Event) -> None:
        while not stopping.wait(self.random.uniform(0.3, 1)):
            self._forget_dead_gates()
            move = self.random.choice(sorted(self.unconfirmed.copy() or MOVES))
            if self._limit(move) if move in VALUES else self._pause():
                self.unconfirmed.discard(move)

    def _limit(self, move: str) -> bool:
        """Whether it was confirmed and tried. Until once it is, no other limit may hide it."""
        first = move in self.unconfirmed
        value = VALUES[move][0] if first else self.random.choice(VALUES[move])
        if first or self.random.random() < 0.7:
            self.send("rate" if move == "cap" else "cap", self.queue)
        self.send(move, self.queue, value=value)
        if not (seen := self._watch(lambda reading: in_force(reading, move) == value)):
            return False
        time.sleep(self.random.uniform(2, 4))
        return not first or self._starts(seen.answered) >= seen.running + LEAST_STARTS

    def _starts(self, since: float) -> int:
        runs = (run for run in notes() if run.event == "started" and run.at > since)
        return sum(self.gated.sent[run.number].queue == self.queue for run in runs)

    def _pause(self) -> bool:
        """Whether it was confirmed twice. A reading is void if any hold ends while it is made."""
        seconds = self.random.choice([None, None, 3])
        self.send("pause", self.queue, "default", seconds)
        confirmed = self._watch(_drained) and self._watch(_drained)
        time.sleep(self.random.uniform(0.5, 1.5))
        if seconds is None:
            self.insist("resume", self.queue, "default")
        return bool(confirmed)

    def _watch(self, until: Callable[[Reading], bool]) -> Reading | None:
        deadline = time.monotonic() + WATCH_SECONDS
        while time.monotonic() < deadline:
            asked = time.time()
            if response := self.api.ask(self.viewer, "GET", f"task-queues/{self.queue}", None):
                reading = _reading(self.queue, asked, time.time(), expect(response, 200))
                self.gated.readings.append(reading)
                if until(reading):
                    return reading
            time.sleep(0.1)
        return None

    def _forget_dead_gates(self) -> None:
        for name in self.dead_gates():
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


def _drained(reading: Reading) -> bool:
    return reading.stopped and not reading.running
