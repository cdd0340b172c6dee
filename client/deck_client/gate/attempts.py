"""The attempts that Deck's breaker judges: each queue's run of failures, and those of a trial."""

import hashlib
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any, NamedTuple

BREAKER = "breaker"
MOST_UNSENT = 1010  # For a queue: the longest run that Deck asks for, and a trial.
MOST_PER_REPORT = 1010
# A run that is too short to trip may be part of one that several workers share.
SHORT_RUN_SECONDS_APART = 0.2


class _Ended(NamedTuple):
    job: str
    began: float
    error_type: str | None


class _Queue:
    def __init__(self) -> None:
        self.trips_at: int | None = None
        self.on_trial = False
        self.run = 0
        self.unsent: list[_Ended] = []


class Attempts:
    """For any thread. A queue that Deck has not asked about costs one lookup for each job."""

    def __init__(self) -> None:
        self.wake: Callable[[], None] = lambda: None
        self._lock = threading.RLock()  # a signal's handler may end a job too
        self._queues: dict[str, _Queue] = {}
        self._sent: dict[str, set[_Ended]] = {}
        self._sent_at = 0.0

    def add(self, queue: str, job: str, began: float, error_type: str | None = None) -> None:
        """`began` is on the monotonic clock. With no `error_type`, the attempt succeeded."""
        if (state := self._queues.get(queue)) is None:
            return
        with self._lock:
            state.run = 0 if error_type is None else state.run + 1
            if error_type is None and not state.on_trial:
                state.unsent = []  # It ends the run, here and in Deck.
            state.unsent.append(_Ended(job, began, error_type))
            del state.unsent[:-MOST_UNSENT]
        if self._presses(state):
            self.wake()

    @property
    def pressing(self) -> bool:
        """Whether a report should go now."""
        return any(map(self._presses, self._queues.values()))

    def _presses(self, state: _Queue) -> bool:
        if not state.unsent or not (state.run or state.on_trial):
            return False
        tripping = state.trips_at is not None and state.run >= state.trips_at
        return state.on_trial or tripping or monotonic() > self._sent_at + SHORT_RUN_SECONDS_APART

    def unsent(self) -> list[dict[str, Any]]:
        """For a report. They are given again until `adopt` has its answer."""
        with self._lock:
            entries: list[dict[str, Any]] = []
            now, self._sent = monotonic(), {}
            for queue, state in self._queues.items():
                sending = state.unsent[: MOST_PER_REPORT - len(entries)]
                self._sent[queue] = set(sending)
                entries += [_entry(queue, one, now) for one in sending]
            if entries:
                self._sent_at = now
        return entries

    def adopt(self, breakers: dict[str, dict[str, Any]]) -> None:
        """Take the `breakers` of the answer to the last report."""
        with self._lock:
            queues = {name: self._queues.get(name) or _Queue() for name in breakers}
            for name, state in queues.items():
                sent = self._sent.get(name, ())
                state.unsent = [one for one in state.unsent if one not in sent]
                state.trips_at = breakers[name]["failures"]
                state.on_trial = breakers[name]["on_trial"]
            self._queues, self._sent = queues, {}


def _entry(queue: str, ended: _Ended, now: float) -> dict[str, Any]:
    """A job's id may have been made from its arguments, so only a digest leaves the worker."""
    return {
        "queue": queue,
        "job": hashlib.sha256(ascii(ended.job).encode()).hexdigest()[:16],
        "began_seconds_ago": round(now - ended.began, 4),
        "error_type": ended.error_type,
    }
