"""When a worker may tell Deck that it has stopped for a hold."""

from deck_client.gate.engine import Status

# Work that was handed over an instant ago already counts as running, but has yet to reach its
# first line. Waiting this long keeps that line ahead of the confirmation in people's logs.
SETTLE_SECONDS = 0.05


class Confirmation:
    """One queue's confirmed holds."""

    def __init__(self) -> None:
        self.live: frozenset[str] = frozenset()
        self.awaited = False  # held, but not yet both confirmed and drained
        self._confirmed: frozenset[str] = frozenset()
        self._stopped_at: float | None = None

    def update(self, live: frozenset[str], status: Status | None, now: float) -> frozenset[str]:
        """The versions to confirm, given the holds in force and a status read after them.

        A broken gate has no status that can be trusted, and takes back what it had confirmed.
        """
        if status is None:
            self.live, self.awaited = live, False
            self._confirmed, self._stopped_at = frozenset(), None
            return self._confirmed
        if not live & self.live:
            self._stopped_at = None  # the queue may have run between two holds
        self.live = live
        if live and status.stopped and self._stopped_at is None:
            self._stopped_at = now
        # An engine gives up `stopped` each time it looks at the gate, but starts nothing while
        # a hold stays in force. So having stopped once during that hold is enough.
        if self._stopped_at is not None and (
            self._confirmed & live or not status.running or now - self._stopped_at >= SETTLE_SECONDS
        ):
            self._confirmed = live
        else:
            self._confirmed = frozenset()
        self.awaited = bool(live) and not (self._confirmed and not status.running)
        return self._confirmed
