"""How much of a queue's limits one worker could use."""

from collections import deque
from math import exp, inf

# A need outlasts the gap between two tasks, so that a busy worker does not give up its share.
KEEP_SECONDS = 0.25
PACE_SECONDS = 0.3  # The pace is an average over about this long.
AHEAD_SECONDS = 0.3  # How far ahead start times are asked for.
LATE_SECONDS = 0.06  # How far behind its start times a worker plans to fall.


class Demand:
    def __init__(self) -> None:
        self.running = 0
        self.said = 0  # Tasks that the engine would start now.
        self.refused_at = -inf
        self._peaks: deque[tuple[int, float]] = deque()  # Needs that have passed, largest first.
        self._paced_at = -inf
        self._started = self._ended = self._busy_seconds = 0.0

    def waiting(self, now: float) -> int:
        return max(self.said, now - self.refused_at < KEEP_SECONDS)

    def note(self, now: float, started: int = 0, ended: int = 0) -> None:
        """Call it before each change."""
        need = self.running + self.said
        while self._peaks and self._peaks[-1][0] <= need:
            self._peaks.pop()
        self._peaks.append((need, now))
        kept = exp((self._paced_at - now) / PACE_SECONDS)
        self._started = self._started * kept + started
        self._ended = self._ended * kept + ended
        self._busy_seconds = self._busy_seconds * kept + self.running * PACE_SECONDS * (1 - kept)
        self._paced_at = now

    def share(self, now: float) -> int:
        while self._peaks and now - self._peaks[0][1] >= KEEP_SECONDS:
            self._peaks.popleft()
        return max(self.running + self.waiting(now), self._peaks[0][0] if self._peaks else 0)

    def starts(self, now: float, slots: int, spacing: float, in_hand: int) -> int:
        """How many more start times to ask for, with `slots` tasks at once at most.

        One for each task that waits. Short tasks need more, since an answer takes a while. But
        start times come one after another, and those that this worker misses are lost to all.
        """
        self.note(now)
        waiting = max(0, min(self.waiting(now), slots - self.running))
        # Half the starts a second that it could make, to allow for the engine's own time.
        pace = slots * self._ended / max(self._busy_seconds, 1e-9) / 2
        ahead = min(self._started, pace * AHEAD_SECONDS)
        in_a_row = pace * LATE_SECONDS / (1 - pace * spacing) if pace * spacing < 1 else inf
        wanted = waiting + int(ahead) - in_hand
        if in_hand and wanted < ahead / 3:
            return 0  # Not worth a request yet.
        return max(0, int(min(wanted, waiting + in_a_row)))
