"""How a worker that always has other work still gets a limited queue's share."""

from math import inf
from time import monotonic

from deck_client.gate.throttle import Throttle

QUICK_SECONDS = 0.1  # With room this often, a worker can use whatever Deck sends it.
WAIT_SECONDS = 0.15
WORK_PER_WAIT = 20  # So waiting takes at most a twentieth of the time of one place in a pool.


class Patience:
    """A worker that asked while it was busy would keep the share from an idle one.

    So it asks only when it has room, and now and then leaves that room free for Deck's answer.
    """

    def __init__(self, throttle: Throttle, queue: str) -> None:
        self._throttle = throttle
        self._queue = queue
        self._had_room_at = -inf
        self._waiting_since: float | None = None
        self._next_wait_at = -inf

    def waits(self) -> bool:
        """Whether to leave room free. Ask when there is some, and the limit is in the way."""
        now = monotonic()
        quick, self._had_room_at = now - self._had_room_at < QUICK_SECONDS, now
        if self._waiting_since is not None and now - self._waiting_since >= WAIT_SECONDS:
            self.end_wait()
        if self._waiting_since is None and not quick and now >= self._next_wait_at:
            self._waiting_since = now
        waiting = self._waiting_since is not None
        if waiting or quick:
            self._throttle.want_briefly(self._queue)
        return waiting

    def end_wait(self) -> None:
        """Call it when a task from the queue starts."""
        if self._waiting_since is not None:
            waited = min(monotonic() - self._waiting_since, WAIT_SECONDS)
            self._next_wait_at = self._waiting_since + waited * WORK_PER_WAIT
            self._waiting_since = None
