"""Option values, as people type them."""

import re

import click
from pytimeparse.timeparse import timeparse

_RATE = re.compile(r"(\d{1,9})\s*(?:/|per\s)\s*([a-z]+)")
_RATE_PERIODS = (1, 60, 3600)
_LONGEST_DURATION = 60


def seconds(text: str) -> int:
    """The server's `queues.durations.parse`, which a test holds to the same answers and words."""
    text = " ".join(text.split())
    if len(text) > _LONGEST_DURATION:
        raise click.BadParameter(f"A duration has at most {_LONGEST_DURATION} characters.")
    if text.isdecimal():
        raise click.BadParameter(f"Add a unit: {text}s, {text}m or {text}h.")
    if text.count(":") == 1:
        raise click.BadParameter(f"{text!r} could be hours or minutes. Write units, as in 1h30m.")
    parsed = timeparse(text)
    if parsed is None:
        raise click.BadParameter(f"{text!r} is not a duration. Try 90s, 15m, 1h30m or 2d.")
    if parsed < 1 or parsed != int(parsed):
        raise click.BadParameter("A duration is a whole number of seconds, and at least 1s.")
    return int(parsed)


def count(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text.strip()):
        raise click.BadParameter(f"Write a whole number, or none, not {text!r}.")
    return int(text)


def rate(text: str) -> tuple[int, int]:
    """The jobs and the period's seconds in `10/s` or `100 per minute`."""
    parts = _RATE.fullmatch(text.strip().lower())
    if not parts or (period := timeparse(f"1 {parts[2]}")) not in _RATE_PERIODS:
        raise click.BadParameter(
            f"Write a rate like 10/s, 100/min or 500/h, or none, not {text!r}."
        )
    return int(parts[1]), int(period or 0)
