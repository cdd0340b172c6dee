"""Reads a window's schedule, or a recurring task's, as people type it."""

import re
import zoneinfo
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import islice, pairwise

from cronsim import CronSim, CronSimError
from django.utils.dateparse import parse_datetime

from queues import conf, durations, names
from queues.errors import Invalid
from queues.schedules.cron import Cron
from queues.schedules.schedule import Schedule, next_reading, readings

LONGEST_TEXT = 255
CLOCK_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:00)?")
# Enough starts to meet every gap between the hours, weekdays and month days of a schedule.
STARTS_COMPARED = 400


def parse(
    *, time_zone: str, cron: str = "", start: str = "", until: str = "", duration: str = ""
) -> Schedule:
    """One of `cron` and `start`, and one of `until` and `duration`. Times are local to the zone."""
    zone = _zone(_clean(time_zone, "time_zone"))
    cron, start = _clean(cron, "cron"), _clean(start, "start")
    until, duration = _clean(until, "until"), _clean(duration, "duration")
    if bool(cron) == bool(start):
        raise Invalid("start", "Give a start for one window or a cron schedule, but not both.")
    if bool(until) == bool(duration):
        raise Invalid("until", "Give the time it ends or how long it lasts, but not both.")
    seconds = durations.parse(duration) if duration else None
    if seconds and seconds > conf.LONGEST_PAUSE:
        raise Invalid("duration", "A window lasts at most 30 days.")
    if start:
        opens = moment(start, zone, "start")
        return Schedule(zone.key, "", opens, seconds or _seconds_until(opens, until, zone))

    clock = _clock_time(until)
    if until and clock is None:
        raise Invalid("until", "A repeating window ends at a time of day, such as 02:00 or 22:30.")
    schedule = Schedule(zone.key, cron.upper(), None, seconds, clock)
    _check_cron(schedule)
    return schedule


def parse_cron(cron: str, time_zone: str) -> Cron:
    """For a recurring task, which may be due every minute."""
    cron = _clean(cron, "cron").upper()
    _starts(cron)
    return Cron(cron, _zone(_clean(time_zone, "time_zone")).key)


def moment(text: str, zone: zoneinfo.ZoneInfo, field: str, today: date | None = None) -> datetime:
    """A local date and time. One that a clock change skips or repeats needs its UTC offset.

    It may end with the zone's name or with UTC. Given `today`, it may leave the date out.
    """
    whole = text.upper().removesuffix(f" {zone.key.upper()}").replace(" UTC", "Z")
    wanted = "a date and time such as 2030-01-31 22:00"
    if today and ":" in whole[:3]:
        whole = f"{today + timedelta(days=1)} 00:00" if whole == "24:00" else f"{today} {whole}"
        wanted = "a time of day such as 14:00"
    try:
        parsed = parse_datetime(whole) if ":" in whole else None
    except ValueError:
        parsed = None
    if parsed is None or not 2000 <= parsed.year <= 2200:
        raise Invalid(field, f"{text!r} is not {wanted}.")
    if parsed.tzinfo:
        return parsed.astimezone(UTC)
    found = readings(parsed, zone)
    local = f"{parsed:%Y-%m-%d %H:%M}"
    if not found:
        raise Invalid(field, f"There is no {local} in {zone.key}: the clocks skip it.")
    if len(found) > 1:
        both = " or ".join(one.astimezone(zone).isoformat(" ", "minutes") for one in found)
        raise Invalid(field, f"{local} comes twice in {zone.key}. Write {both}.")
    return found[0]


@cache
def time_zones() -> dict[str, str]:
    """By lower-case name. `localtime` would mean something else on each host."""
    found = zoneinfo.available_timezones() - {"localtime", "Factory"}
    return {name.lower(): name for name in sorted(found)}


def _clean(text: str, field: str) -> str:
    return " ".join(names.text(text, field, LONGEST_TEXT).split())


def _zone(text: str) -> zoneinfo.ZoneInfo:
    if name := time_zones().get(text.lower().replace(" ", "_")):
        return zoneinfo.ZoneInfo(name)
    raise Invalid("time_zone", "Name a time zone, such as UTC, Europe/Berlin or America/Chicago.")


def _clock_time(text: str) -> time | None:
    match = CLOCK_TIME.fullmatch("00:00" if text == "24:00" else text)
    return time(int(match[1]), int(match[2])) if match else None


def _seconds_until(opens: datetime, until: str, zone: zoneinfo.ZoneInfo) -> int:
    if (clock := _clock_time(until)) is not None:
        until = next_reading(opens.astimezone(zone).replace(tzinfo=None), clock).isoformat()
    seconds = int((moment(until, zone, "until") - opens).total_seconds())
    if not 1 <= seconds <= conf.LONGEST_PAUSE:
        raise Invalid("until", "A window ends after it starts, and lasts at most 30 days.")
    return seconds


def _starts(cron: str) -> CronSim:
    if len(cron.split()) != 5:
        raise Invalid(
            "cron",
            "A cron schedule has five fields: minute, hour, day, month and weekday. "
            "0 22 * * * is every day at 22:00.",
        )
    today = datetime.now(UTC).replace(tzinfo=None)
    try:
        first = next(CronSim(cron, today), None)
    except CronSimError as error:
        raise Invalid("cron", f"{error} in {cron!r}.") from None
    if first is None:
        raise Invalid("cron", "That schedule never comes round.")
    return CronSim(cron, today)


def _check_cron(schedule: Schedule) -> None:
    cron = _starts(schedule.cron)
    if len(cron.minutes) > 1:
        raise Invalid("cron", "A window opens at most hourly, so give one minute, as in 0 * * * *.")
    for start, following in pairwise(islice(cron, STARTS_COMPARED)):
        if schedule.until is None:
            field, end = "duration", start + timedelta(seconds=schedule.duration_seconds or 0)
        else:
            field, end = "until", next_reading(start, schedule.until)
        if end > following:
            gap = durations.exact((following - start).total_seconds())
            raise Invalid(field, f"It must close before it opens again, {gap} after it opened.")
