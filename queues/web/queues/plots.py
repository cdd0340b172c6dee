"""Geometry for charts. Coordinates are percentages, as text, so no locale can reformat them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, groupby

from django.utils import timezone

from queues import durations
from queues.reports.charts import History

# Half of each is a round duration too, for the middle of the axis.
ROUND_DURATIONS = (2, 4, 10, 20, 30, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 14400, 21600, 43200)
TICK_EVERY = {
    timedelta(hours=1): (15 * durations.MINUTE, "%H:%M"),
    timedelta(days=1): (6 * durations.HOUR, "%H:%M"),
    timedelta(days=7): (durations.DAY, "%a"),
}
# A 15-second pause must still show on a chart of a week.
NARROWEST_SPAN = 0.4


@dataclass(frozen=True)
class Scale:
    top: float
    label: Callable[[float], str]

    @property
    def lines(self) -> list[tuple[str, str]]:
        return [(f"{100 - part}%", self.label(self.top * part / 100)) for part in (0, 50, 100)]

    def y(self, value: float) -> str:
        # Anything above zero stays visible: one failure among millions is still a failure.
        return f"{100 - max(100 * value / self.top, 1.5 if value else 0):.1f}"


def count_scale(most: float) -> Scale:
    tops = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10))
    return Scale(next(top for top in tops if top >= most), _short_number)


def duration_scale(most: float) -> Scale:
    fitting = (top for top in ROUND_DURATIONS if top >= most)
    days = 1 if most <= durations.DAY else count_scale(most / durations.DAY).top
    return Scale(next(fitting, days * durations.DAY), durations.rough)


def bars(values: Sequence[float | None], scale: Scale) -> str:
    """A path in a box that is one unit wide for each value, and 100 high."""
    return "".join(f"M{x}.1 100V{scale.y(v)}h.8V100z" for x, v in enumerate(values) if v)


def steps(values: Sequence[float | None], scale: Scale) -> tuple[str, str]:
    """The area and its top line. Level within a bucket: a slope would claim samples never taken."""
    area = line = ""
    for x, run in _runs(values):
        if known := [scale.y(value) for value in run if value is not None]:
            top = f"M{x} {known[0]}" + "".join(f"V{y}h1" for y in known)
            area, line = f"{area}{top}V100H{x}z", line + top
    return area, line


def gaps(values: Sequence[float | None]) -> str:
    """Covers the buckets whose value is unknown."""
    return "".join(f"M{x} 0h{len(run)}V100H{x}z" for x, run in _runs(values) if run[0] is None)


def _runs(values: Sequence[float | None]) -> Iterator[tuple[int, list[float | None]]]:
    """Each stretch of known or of unknown values, and where it begins."""
    x = 0
    for _, stretch in groupby(values, lambda value: value is None):
        yield x, (run := list(stretch))
        x += len(run)


def position(history: History, moment: datetime) -> float:
    return 100 * ((moment - history.start) / (history.end - history.start))


def ticks(history: History) -> list[tuple[str, str]]:
    """At round local times, clear of both ends."""
    every, pattern = TICK_EVERY[history.end - history.start]
    step = min(timedelta(minutes=15), history.period.bucket)  # Every zone's offset is a multiple.
    found = []
    for number in range((history.end - history.start) // step):
        moment = history.start + number * step
        local, x = timezone.localtime(moment), position(history, moment)
        if (local.hour * 60 + local.minute) * 60 % every == 0 and 2 < x < 97:
            found.append((f"{x:.2f}%", local.strftime(pattern)))
    return found


def spans(history: History) -> list[tuple[str, str]]:
    """The left edge and width of each paused stretch. Those that would touch are joined."""
    joined: list[list[float]] = []
    for began, ended in history.paused:
        left = min(position(history, began), 100 - NARROWEST_SPAN)
        right = max(position(history, ended), left + NARROWEST_SPAN)
        if joined and left <= joined[-1][1]:
            joined[-1][1] = right
        else:
            joined.append([left, right])
    return [(f"{left:.2f}%", f"{right - left:.2f}%") for left, right in joined]


def _short_number(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
