"""Durations, as people type and read them."""

from pytimeparse.timeparse import timeparse

from queues.errors import Invalid

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
UNITS = (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1))
RATE_PERIODS = {1: "second", MINUTE: "minute", HOUR: "hour"}
LONGEST_TEXT = 60


def parse(text: str, field: str = "duration") -> int:
    """Whole seconds in `15 min` or `1h30m`. `90` and `1:30` can be read two ways, so fail."""
    text = " ".join(text.split())
    if len(text) > LONGEST_TEXT:
        raise Invalid(field, f"A duration has at most {LONGEST_TEXT} characters.")
    if text.isdecimal():
        raise Invalid(field, f"Add a unit: {text}s, {text}m or {text}h.")
    if text.count(":") == 1:
        raise Invalid(field, f"{text!r} could be hours or minutes. Write units, as in 1h30m.")
    seconds = timeparse(text)
    if seconds is None:
        raise Invalid(field, f"{text!r} is not a duration. Try 90s, 15m, 1h30m or 2d.")
    if seconds < 1 or seconds != int(seconds):
        raise Invalid(field, "A duration is a whole number of seconds, and at least 1s.")
    return int(seconds)


def exact(seconds: float, most_units: int = len(UNITS)) -> str:
    """`1h 30m`, which `parse` reads back."""
    rest = max(0, int(seconds))
    parts = []
    for unit, size in [(unit, size) for unit, size in UNITS if size <= rest][:most_units]:
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count}{unit}")
    return " ".join(parts) or "0s"


def rough(seconds: float) -> str:
    """The two largest units, for ages and estimates."""
    return exact(seconds, most_units=2)
