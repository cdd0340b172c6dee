"""When a maintenance window opens and closes. No database, so a form can preview it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim

from queues import durations
from queues.models import Window


@dataclass(frozen=True)
class Occurrence:
    opens: datetime  # In UTC, where arithmetic gives elapsed time.
    closes: datetime
    note: str = ""  # What a clock change does to it.

    @property
    def seconds(self) -> int:
        return round((self.closes - self.opens).total_seconds())


@dataclass(frozen=True)
class Schedule:
    """Either `cron` or `once_at`, and either `duration_seconds` or `until`, as in `Window`."""

    time_zone: str
    cron: str = ""
    once_at: datetime | None = None
    duration_seconds: int | None = None
    until: time | None = None

    @classmethod
    def of(cls, window: Window) -> Self:
        once_at = window.once_at and window.once_at.astimezone(UTC)
        return cls(window.time_zone, window.cron, once_at, window.duration_seconds, window.until)

    def fields(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    def __str__(self) -> str:
        if self.once_at:
            opens = f"once on {self.once_at.astimezone(self.zone):%Y-%m-%d at %H:%M}"
        else:
            opens = cron_in_words(self.cron)
        length = durations.exact(self.duration_seconds or 0)
        closes = f"for {length}" if self.until is None else f"until {self.until:%H:%M}"
        return f"{opens}, {closes} ({self.time_zone})"

    def opening_after(self, moment: datetime) -> Iterator[Occurrence]:
        moment = moment.astimezone(UTC)
        length = timedelta(seconds=self.duration_seconds or 0)
        if self.once_at:
            if self.once_at > moment:
                yield self._occurrence(self.once_at, self.once_at + length, [])
            return
        starts, last = CronSim(self.cron, moment.astimezone(self.zone)), moment
        for start in starts:
            opens, wall, notes = start.astimezone(UTC), start.replace(tzinfo=None), []
            # Asked during a repeated hour, cronsim can name a time in its first pass.
            if opens <= moment:
                continue
            if wall.hour not in starts.hours or wall.minute not in starts.minutes:
                wall = next(CronSim(self.cron, wall, reverse=True))
                notes.append(f"The clocks skip {wall:%H:%M}, so it opens at {start:%H:%M}.")
            elif len(readings(wall, self.zone)) > 1:
                which = "the first" if starts.fixup_tz else "both"
                notes.append(f"{wall:%H:%M} comes twice; it opens at {which}.")
            elif not starts.fixup_tz and self.clock_change(last, opens):
                missed = next(CronSim(self.cron, wall, reverse=True))
                if not readings(missed, self.zone):
                    notes.append(f"The clocks skip {missed:%H:%M}, so it does not open then.")
            closes, last = opens + length, opens
            if self.until is not None:
                closes = self._closing(opens, wall, next_reading(wall, self.until), notes)
            yield self._occurrence(opens, closes, notes)

    def clock_change(self, start: datetime, end: datetime) -> int:
        """The seconds by which the zone's clocks go forward between the two."""
        before, after = (one.astimezone(self.zone).utcoffset() for one in (start, end))
        return round(((after or timedelta()) - (before or timedelta())).total_seconds())

    def unfinished_at(self, moment: datetime) -> Iterator[Occurrence]:
        """One that is open at `moment`, and all that follow."""
        moment = moment.astimezone(UTC)
        longest = timedelta(seconds=self.duration_seconds or 2 * durations.DAY)
        return (one for one in self.opening_after(moment - longest) if one.closes > moment)

    def interval_before(self, opens: datetime) -> timedelta | None:
        """How long before `opens` the schedule last opens. None if it does not repeat."""
        if not self.cron:
            return None
        last = next(CronSim(self.cron, opens.astimezone(self.zone), reverse=True), None)
        return opens.astimezone(UTC) - last.astimezone(UTC) if last else None

    def _occurrence(self, opens: datetime, closes: datetime, notes: list[str]) -> Occurrence:
        if not notes and (change := self.clock_change(opens, closes)):
            moved = f"{'forward' if change > 0 else 'back'} {durations.exact(abs(change))}"
            effect = f"closes at {closes.astimezone(self.zone):%H:%M}"
            if self.until is not None:
                effect = f"lasts {durations.exact((closes - opens).total_seconds())}"
            notes = [f"The clocks go {moved}, so it {effect}."]
        return Occurrence(opens, closes, " ".join(notes))

    def _closing(
        self, opens: datetime, start: datetime, end: datetime, notes: list[str]
    ) -> datetime:
        """Where the clock leaves a choice, hold longer: a late job can be made up."""
        closes = max(end.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        if closes <= opens:
            notes.append("It keeps its usual length.")
            return opens + (end - start)
        if not (found := readings(end, self.zone)):
            local = closes.astimezone(self.zone)
            notes.append(f"The clocks skip {end:%H:%M}, so it closes at {local:%H:%M}.")
        elif len(found) > 1:
            notes.append(f"{end:%H:%M} comes twice; it closes at the second.")
        return closes


def cron_in_words(cron: str) -> str:
    explained = CronSim(cron, datetime.now(UTC)).explain()
    return explained[0].lower() + explained[1:]


def readings(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """The moments at which the zone's clocks read `wall`: none, one or two."""
    moments = {wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(one for one in moments if one.astimezone(zone).replace(tzinfo=None) == wall)


def next_reading(wall: datetime, clock: time) -> datetime:
    same_day = datetime.combine(wall.date(), clock)
    return same_day if same_day > wall else same_day + timedelta(days=1)
