"""Option values, as people type them."""

import re

import click
from pytimeparse.timeparse import timeparse

_RATE = re.compile(r"(\d{1,9})\s*(?:/|per\s)\s*([a-z]+)")
_RATE_PERIODS = (1, 60, 3600)


def seconds(text: str) -> int:
    text = " ".join(text.split())
    # A bare 90 has no unit, and 1:30 may be hours or minutes.
    parsed = None if text.isdecimal() or ":" in text or len(text) > 60 else timeparse(text)
    if parsed is None or parsed < 1 or parsed != int(parsed):
        raise click.BadParameter(
            f"Write whole seconds or more with a unit, like 90s, 15m or 1h30m, not {text!r}."
        )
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
