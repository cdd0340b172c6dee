"""The start times that Deck has given one queue, placed on this machine's monotonic clock."""

from collections import deque
from dataclasses import dataclass
from math import ceil, inf
from typing import Any

USABLE_SECONDS = 0.1
# Where Deck is too far away to place its clock within that, a start time is still usable this long.
SHORTEST_USABLE_SECONDS = 0.025
DRIFT = 0.001  # How much faster one clock may run than another.
ROUND_TRIPS_TO_JUDGE = 3


class DeckClock:
    """Bounds on this machine's clock minus Deck's, narrowed by each round trip."""

    def __init__(self) -> None:
        self._least, self._most = -inf, inf
        self._read_at = 0.0
        self._round_trips = 0

    def read(self, deck_us: int, sent: float, received: float) -> None:
        least, most = sent - deck_us / 1e6, received - deck_us / 1e6
        drift = (received - self._read_at) * DRIFT
        self._least, self._most = max(least, self._least - drift), min(most, self._most + drift)
        if self._least > self._most:  # One of the clocks has jumped.
            self._least, self._most, self._round_trips = least, most, 0
        if drift > SHORTEST_USABLE_SECONDS:  # The earlier ones are too old to say much.
            self._round_trips = 0
        self._read_at = received
        self._round_trips += 1

    def usable(self) -> tuple[float, float]:
        """What to add to a start time for the first and last moments at which it may be used."""
        last = self._least + USABLE_SECONDS
        if self._round_trips >= ROUND_TRIPS_TO_JUDGE:  # One slow answer is not distance.
            last = max(last, self._most + SHORTEST_USABLE_SECONDS)
        return self._most, last


@dataclass
class _Run:
    """Evenly spaced start times."""

    next_us: int
    spacing_us: int
    count: int
    opens: float
    closes: float

    def skip(self, count: int) -> None:
        self.next_us += count * self.spacing_us
        self.count -= count


class StartTimes:
    def __init__(self) -> None:
        self._runs: deque[_Run] = deque()
        self._last_used_us: int | None = None
        self.used_closes = -inf  # The last moment for the one most recently used.

    def add(self, starts: dict[str, Any], clock: DeckClock) -> None:
        if starts["count"]:
            run = starts["first_at_us"], starts["spacing_us"], starts["count"]
            self._runs.append(_Run(*run, *clock.usable()))

    def discard(self) -> None:
        self._runs.clear()

    def due_in(self, now: float) -> float | None:
        """Seconds until the next one may be used, or None if there is none."""
        while self._runs:
            run = self._runs[0]
            late_us = (now - run.closes) * 1e6 - run.next_us
            run.skip(max(0, ceil(late_us / run.spacing_us)))
            if run.count > 0 and run.opens <= run.closes:
                return max(0.0, run.next_us / 1e6 + run.opens - now)
            self._runs.popleft()
        return None

    def use(self) -> None:
        """Only just after `due_in` was 0."""
        self._last_used_us = self._runs[0].next_us
        self.used_closes = self._last_used_us / 1e6 + self._runs[0].closes
        self._runs[0].skip(1)

    def count(self, now: float) -> int:
        self.due_in(now)
        return sum(run.count for run in self._runs)

    def last_us(self, now: float) -> int | None:
        """The latest that has been used or still may be. Deck gives out the rest again."""
        if self.due_in(now) is None:
            return self._last_used_us
        run = self._runs[-1]
        return run.next_us + (run.count - 1) * run.spacing_us
