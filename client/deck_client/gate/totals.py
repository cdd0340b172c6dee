"""How a worker's jobs have ended since it started. Reports carry the totals that have risen."""

import json
import threading
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

from deck_client.gate.attempts import Attempts

SUCCEEDED, FAILED, RETRIED, DELIVERED = "succeeded", "failed", "retried", "delivered"
OTHER = "(other)"
# Of successes and of failures each, so that many tasks leave room for their errors.
MOST_KINDS = 250
LONGEST_NAME = 255
LONGEST_MESSAGE = 1000
LONGEST_TRACEBACK = 6000
# For one report. What does not fit goes first in the next.
MOST_TOTALS = 500
MOST_BYTES = 128 * 1024
LEAST_SECONDS_APART = 1.0


class Error(NamedTuple):
    type: str
    message: str = ""
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException, traceback: str, kind: Any = None) -> "Error":
        kind = kind or type(error)
        try:
            message = str(error)
        except Exception:
            message = ""
        return cls(f"{kind.__module__}.{kind.__qualname__}", message, traceback)

    def shortened(self) -> "Error":
        traceback, third = self.traceback, LONGEST_TRACEBACK // 3
        if len(traceback) > LONGEST_TRACEBACK:
            traceback = f"{traceback[:third]}\n[...]\n{traceback[-2 * third :]}"
        return Error(self.type[:LONGEST_NAME], self.message[:LONGEST_MESSAGE], traceback)


_KEY = ("queue", "outcome", "task", "error_type")


@dataclass(slots=True)
class _Total:
    count: int = 0
    acknowledged: int = 0
    latest_at: float = 0
    sent_at: float = 0
    example: Error | None = None


class Totals:
    """For any thread."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # a signal's handler may end a job too
        self._totals: dict[tuple[str, ...], _Total] = {}
        self._kinds = {False: 0, True: 0}  # by whether they are failures
        self._due = 0.0
        self.attempts = Attempts()

    def ended(
        self,
        queue: str,
        outcome: str,
        task: str,
        error: Error | None = None,
        *,
        job: str,
        began: float,
    ) -> None:
        """`add`, for an attempt that the breaker should hear of too."""
        self.add(queue, outcome, task, error)
        self.attempts.add(queue, job, began, error.type[:LONGEST_NAME] if error else None)

    def add(
        self, queue: str, outcome: str, task: str = "", error: Error | None = None, count: int = 1
    ) -> None:
        error = error and error.shortened()
        key = (queue, outcome, task[:LONGEST_NAME], error.type if error else "")
        with self._lock:
            total = self._totals.get(key) or self._new(key, failure=bool(error))
            total.count += count
            total.latest_at = monotonic()
            total.example = error

    def raise_to(self, queue: str, outcome: str, count: int) -> None:
        """For an engine that keeps a count of its own, because `add` would slow it."""
        with self._lock:
            total = self._totals.get((queue, outcome, "", ""))
            if (rise := count - (total.count if total else 0)) > 0:
                self.add(queue, outcome, count=rise)

    def _new(self, key: tuple[str, ...], *, failure: bool) -> _Total:
        if self._kinds[failure] < MOST_KINDS:
            self._kinds[failure] += 1
        else:
            key = (*key[:2], OTHER, OTHER if failure else "")
        return self._totals.setdefault(key, _Total())

    @property
    def any_risen(self) -> bool:
        return any(total.count > total.acknowledged for total in self._totals.copy().values())

    def due(self) -> list[dict[str, Any]]:
        """`risen`, but nothing if it gave some just now: other news may cause many reports."""
        if monotonic() < self._due or not (risen := self.risen()):
            return []
        self._due = monotonic() + LEAST_SECONDS_APART
        return risen

    def risen(self) -> list[dict[str, Any]]:
        """As many as fit in a report, of those that Deck is not known to have counted."""
        with self._lock:
            unsent = [each for each in self._totals.items() if each[1].count > each[1].acknowledged]
            now, size, entries = monotonic(), 0, []
            for key, total in sorted(unsent, key=lambda each: each[1].sent_at)[:MOST_TOTALS]:
                entry: dict[str, Any] = dict(zip(_KEY, key, strict=True))
                entry |= {"count": total.count, "acknowledged": total.acknowledged}
                entry["seconds_ago"] = round(now - total.latest_at, 3)
                if example := total.example:
                    entry |= {"message": example.message, "traceback": example.traceback}
                if (size := size + len(json.dumps(entry))) > MOST_BYTES:
                    break
                total.sent_at = now
                entries.append(entry)
        return entries

    def acknowledge(self, entries: list[dict[str, Any]]) -> None:
        with self._lock:
            for entry in entries:
                self._totals[tuple(entry[part] for part in _KEY)].acknowledged = entry["count"]
