"""Numbers, durations and times, written the same way whatever the project's locale."""

from datetime import UTC, datetime
from html import escape

from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from queues import durations, names
from queues.dispatch.holds import Hold

ZERO = mark_safe('<span class="zero">0</span>')


def number(value: float) -> str:
    return f"{round(value):,}"


def count(value: int) -> str:
    """A number for a table, where zeros are muted."""
    return f"{value:,}" if value else ZERO


def counted(value: int, noun: str) -> str:
    """`1 job`, `1,200 jobs`."""
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def duration(seconds: float) -> str:
    return durations.exact(seconds)


def rough(seconds: float) -> str:
    return durations.rough(seconds)


def exact_time(moment: datetime) -> str:
    return moment.astimezone(timezone.get_current_timezone()).strftime("%Y-%m-%d %H:%M:%S %Z")


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def ago(moment: datetime | None, now: datetime) -> str:
    """`3m ago` or `in 2h 5m`, with the exact time on hover or tap."""
    if moment is None:
        return ""
    seconds = now.timestamp() - moment.timestamp()
    size = abs(seconds)
    span = durations.exact(size, most_units=1 if size < durations.HOUR else 2)
    text = "just now" if size < 1 else f"{span} ago" if seconds > 0 else f"in {span}"
    return _time(moment, text)


def countdown(deadline: datetime, now: datetime) -> SafeString:
    """The time left, which the page's script keeps ticking."""
    left = durations.rough(deadline.timestamp() - now.timestamp() + 0.999)
    return _time(deadline, left, " data-countdown")


def _time(moment: datetime, text: str, flag: str = "") -> SafeString:
    return SafeString(
        f'<time datetime="{iso(moment)}" title="{escape(exact_time(moment))}"{flag}>{text}</time>'
    )


def terms(hold: Hold, now: datetime) -> SafeString:
    """Who set a hold, since when, and until when."""
    if hold.kind == "window":
        said = f"for a maintenance window that opened {ago(hold.since, now)}"
    else:
        said = f"by {escape(hold.actor['label'])} {ago(hold.since, now)}"
    if hold.kind == "inactive":
        return SafeString(f"switched off {said}")
    if hold.kind == "pause" and hold.key and hold.key != names.DEFAULT_KEY:
        said += f' with key <span class="name">{escape(hold.key)}</span>'
    if hold.deadline:
        length = durations.exact(hold.duration_seconds or 0)
        said += f" · ends in {countdown(hold.deadline, now)} of {length}"
        if hold.moved_by and hold.moved_by != hold.actor:
            said += f", set by {escape(hold.moved_by['label'])}"
    elif hold.kind == "pause":
        said += " · will not resume by itself"
    return SafeString(said)


def took(start: datetime, end: datetime) -> str:
    seconds = max(0.0, end.timestamp() - start.timestamp())
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else durations.rough(seconds)
