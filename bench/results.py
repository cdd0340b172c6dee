"""A row of the results table, and the way that rivals take turns."""

import statistics
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

SHORTEST_SECONDS = 2


@dataclass(frozen=True)
class Row:
    work: str
    unit: str  # A rate if it ends in "/s"; otherwise less is better.
    deck: float
    against: str = ""
    other: float | None = None
    target: float | None = None  # The least acceptable ratio.
    is_peer: bool = False

    @property
    def ratio(self) -> float | None:
        """Above 1, Deck is the better of the two."""
        if self.other is None:
            return None
        return self.deck / self.other if self.unit.endswith("/s") else self.other / self.deck

    def __str__(self) -> str:
        cells = [self.work, f"{figure(self.deck)} {self.unit}", "", "", ""]
        if self.other is not None and self.ratio is not None:
            cells[2:4] = f"{self.against}: {figure(self.other)}", f"{self.ratio:.2f}"
            if self.target:
                cells[4] = (
                    f"{self.target:.2f}, {'met' if self.ratio >= self.target else '**missed**'}"
                )
        return f"| {' | '.join(cells)} |"


HEADER = "| Work | Deck | Against | Ratio | Target |\n|---|--:|--:|--:|---|"


def against_best(
    work: str,
    unit: str,
    found: dict[str, float],
    peers: Iterable[str],
    target: float | None = None,
) -> Row:
    """Deck's figure against the best of these peers', or alone if none of them ran."""
    rows = [
        Row(work, unit, found["deck"], peer, found[peer], target, is_peer=True)
        for peer in peers
        if peer in found
    ]
    return min(rows, key=lambda row: row.ratio or 0, default=Row(work, unit, found["deck"]))


def rate(count: int, seconds: float) -> float:
    if seconds < SHORTEST_SECONDS:
        print(f"  {count:,} jobs took only {seconds:.2f} s: too short to trust.", file=sys.stderr)
    return count / seconds


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"


def interleaved(rounds: int, trials: dict[str, Callable[[], float]]) -> dict[str, float]:
    """Each trial's median. They take turns, so that the machine's drift falls on all alike."""
    found: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            found[name].append(trial())
    for name, values in found.items():
        print(f"  {name}: {', '.join(map(figure, values[:7]))}", file=sys.stderr, flush=True)
    return {name: statistics.median(values) for name, values in found.items()}
