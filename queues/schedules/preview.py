"""What a schedule will do in the coming year, for someone who is about to add it."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise, takewhile

from queues.schedules.occurrences import HORIZON
from queues.schedules.schedule import Occurrence, Schedule

FIRST = 5
NO_GAP = "It leaves no gap before the next opens."
GAPLESS = (
    "This window leaves no gap: clock changes aside, each occurrence lasts until the next opens, "
    "so the pause never lifts by itself."
)


@dataclass(frozen=True)
class Preview:
    open_now: bool
    occurrences: list[Occurrence]  # The first few, and any that a clock change disturbs.
    gapless: bool  # Clock changes aside, each lasts until the next opens.

    @property
    def warning(self) -> str | None:
        return GAPLESS if self.gapless else None


def preview(schedule: Schedule, at: datetime) -> Preview:
    """The schedule must not be over."""
    at = at.astimezone(UTC)
    numbered = enumerate(schedule.unfinished_at(at))
    wanted = takewhile(lambda pair: pair[0] < FIRST or pair[1].opens < at + HORIZON, numbered)
    year = [one for _, one in wanted]

    def meets_clock_change(one: Occurrence, following: Occurrence) -> bool:
        return bool(one.note or schedule.clock_change(one.opens, following.opens))

    ordinary = [pair for pair in pairwise(year) if not meets_clock_change(*pair)]
    gapless = bool(ordinary) and all(one.closes >= following.opens for one, following in ordinary)
    listed = []
    for place, (one, following) in enumerate(zip(year, [*year[1:], None], strict=True)):
        joins = following and one.closes >= following.opens and not gapless
        if following and joins and (place < FIRST or meets_clock_change(one, following)):
            listed.append(replace(one, note=f"{one.note} {NO_GAP}".lstrip()))
        elif place < FIRST or one.note:
            listed.append(one)
    return Preview(year[0].opens <= at, listed, gapless)
