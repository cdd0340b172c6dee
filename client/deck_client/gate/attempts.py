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
# A worker that cannot reach Deck goes on working.
LONGEST_WAIT_SECONDS = 2.0


class _Ended(NamedTuple):
    job: str
    began: float
    error_type: str | None


class _Queue:
    def __init__(self) -> None:
        self.trips_at: int | None = None
        self.on_trial = False
        self.run: set[str] = set()  # The jobs that have failed since the last success.
        self.unsent: list[_Ended] = []
        self.waits_until: float | None = None  # For Deck to judge a failure.

    @property
    def trips(self) -> bool:
        """Whether Deck is expected to pause the queue."""
        long_enough = self.trips_at is not None and len(self.run) >= self.trips_at
        return long_enough or (self.on_trial and bool(self.run))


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
            if error_type is None:
                state.run.clear()
            elif not state.trips:
                state.run.add(job)
            if state.trips and state.waits_until is None:
                state.waits_until = monotonic() + LONGEST_WAIT_SECONDS
            if error_type is None and not state.on_trial:
                state.unsent = []  # It ends the run, here and in Deck.
            state.unsent.append(_Ended(job, began, error_type))
            del state.unsent[:-MOST_UNSENT]
        if self._presses(state):
            self.wake()

    def awaits_verdict(self, queue: str) -> bool:
        """Nothing should start meanwhile: quick failures would outrun the report."""
        until = state.waits_until if (state := self._queues.get(queue)) else None
        return until is not None and monotonic() < until

    @property
    def pressing(self) -> bool:
        """Whether a report should go now."""
        return any(map(self._presses, self._queues.values()))

    def _presses(self, state: _Queue) -> bool:
        if not state.unsent or not (state.run or state.on_trial):
            return False
        due = monotonic() > self._sent_at + SHORT_RUN_SECONDS_APART
        return due or state.on_trial or state.trips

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
                if not state.unsent:
                    state.waits_until = None
            self._queues, self._sent = queues, {}


def _entry(queue: str, ended: _Ended, now: float) -> dict[str, Any]:
    """A job's id may have been made from its arguments, so only a digest leaves the worker."""
    return {
        "queue": queue,
        "job": hashlib.sha256(ascii(ended.job).encode()).hexdigest()[:16],
        "began_seconds_ago": round(now - ended.began, 4),
        "error_type": ended.error_type,
    }
