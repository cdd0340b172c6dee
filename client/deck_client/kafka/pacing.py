"""Keeps a Kafka consumer to its queue's rate limit."""

import threading
from math import inf
from time import monotonic

from deck_client.gate.patience import Patience
from deck_client.gate.throttle import Throttle

# Records to keep beyond what one call asks for. Pausing a partition discards what librdkafka has
# fetched, and resuming takes a round trip, so it is paused late and resumed early.
PAUSE_AT, RESUME_AT = 20, 10
POLL_SECONDS = 0.1
LOOK_SECONDS = 0.025


class Pacing:
    """Used from the polling thread. A record starts as a call returns it."""

    def __init__(self, throttle: Throttle, queue: str) -> None:
        self.active = False  # Whether the last records had to ask for start times.
        self._throttle = throttle
        self._queue = queue
        self._patience = Patience(throttle, queue)
        self._poll_at = -inf
        self._changed = threading.Event()
        throttle.on_change = self._changed.set

    def begin_call(self) -> None:
        """The application has finished with the last records."""
        self._throttle.count_running(self._queue, 0)

    def end_call(self) -> None:
        self._throttle.want(self._queue, 0)

    def poll_due(self, missing: int) -> bool:
        """With enough records in hand, a poll serves only to stay in the group."""
        now = monotonic()
        if due := missing > 0 or now >= self._poll_at:
            self._poll_at = now + POLL_SECONDS
        return due

    def want(self, records: int) -> None:
        self._changed.clear()
        self._throttle.want(self._queue, records)

    def start(self) -> bool:
        if started := self._throttle.start(self._queue):
            self._patience.end_wait()
        return started

    def overstays(self) -> bool:
        """An application that polls seldom and briefly would miss every start time."""
        return self._patience.waits()

    def wait(self, most: float) -> None:
        due = self._throttle.ready_in(self._queue)
        self._changed.wait(min(most, LOOK_SECONDS, inf if due is None else due))
