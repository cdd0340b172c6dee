"""Deck's holds, placed on this machine's monotonic clock so that they run without Deck."""

from math import inf
from typing import Any, NamedTuple


class Hold(NamedTuple):
    version: str
    starts: float
    ends: float


class Holds:
    """One answer from Deck. Never changed, so threads share it without a lock."""

    def __init__(self, version: str | None, by_queue: dict[str, list[Hold]]) -> None:
        self.version = version
        self.by_queue = by_queue
        # When each queue is next held. A window adds many holds; this keeps `held` to one lookup.
        self.first_start = {
            queue: min((hold.starts for hold in holds), default=inf)
            for queue, holds in by_queue.items()
        }

    def after(self, answer: dict[str, Any], now: float) -> "Holds":
        """The holds of an answer received at `now`.

        Time in transit makes every edge late, so a pause never ends early. A slow answer must
        not put the start of a hold that is already in force back into the future.
        """

        def local(server_ms: int | None) -> float:
            return inf if server_ms is None else now + (server_ms - answer["server_time_ms"]) / 1000

        by_queue = {}
        for queue, holds in answer["holds"].items():
            live = self.live(queue, now)
            by_queue[queue] = [
                Hold(
                    hold["version"],
                    -inf if hold["version"] in live else local(hold["starts_at_ms"]),
                    local(hold["ends_at_ms"]),
                )
                for hold in holds
            ]
        return Holds(answer["version"], by_queue)

    def live(self, queue: str, now: float) -> frozenset[str]:
        """The versions of the holds in force."""
        holds = self.by_queue.get(queue, ())
        return frozenset(hold.version for hold in holds if hold.starts <= now < hold.ends)
