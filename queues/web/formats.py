"""Numbers, durations and times, written the same way whatever the project's locale."""

from collections.abc import Iterable
from datetime import UTC, datetime
from html import escape

from django.utils.safestring import SafeString, mark_safe

from queues import durations
from queues.wording import parts
from queues.wording.figures import Figure

ZERO = mark_safe('<span class="zero">0</span>')
NOTHING = mark_safe('<span class="zero">–</span>')
UNKNOWN = mark_safe('<span class="unknown">unknown</span>')


def number(value: Figure | float) -> str:
    """For a sentence."""
    if isinstance(value, Figure):
        return "an unknown number" if value.wholly_unknown else str(value)
    return f"{round(value):,}"


def count(value: Figure | int) -> str:
    """A number for a table, where zeros are muted."""
    if isinstance(value, Figure):
        if value.known:
            value = value.at_least
        elif value.at_least:
            return mark_safe(f'<span class="unknown">at least</span> {value.at_least:,}')
        else:
            return UNKNOWN
    return f"{value:,}" if value else ZERO


def duration(seconds: float) -> str:
    return durations.exact(seconds)


def rough(seconds: float) -> str:
    return durations.rough(seconds)


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def ago(moment: datetime | None, now: datetime) -> str:
    return "" if moment is None else html([parts.ago(moment, now)])


def countdown(deadline: datetime, now: datetime) -> SafeString:
    return html([parts.countdown(deadline, now)])


def html(sentence: Iterable[str], queue_url: str = "") -> SafeString:
    """The parts of a sentence, escaped. `queue_url` makes a link of the queue's name."""
    return SafeString("".join([_marked_up(part, queue_url) for part in sentence]))


def _marked_up(part: str, queue_url: str) -> str:
    text = escape(part)
    if isinstance(part, parts.Time):  # The exact time shows on hover or tap.
        ticks = " data-countdown" if isinstance(part, parts.Countdown) else ""
        title = escape(parts.exact_time(part.moment))
        return f'<time datetime="{iso(part.moment)}" title="{title}"{ticks}>{text}</time>'
    if isinstance(part, parts.Stress):
        tone = f' class="{part.tone}-text"' if part.tone else ""
        return f"<strong{tone}>{text}</strong>"
    if queue_url and isinstance(part, parts.QueueName):
        return f'<a class="name" href="{escape(queue_url)}">{text}</a>'
    return f'<span class="name">{text}</span>' if isinstance(part, parts.Name) else text


def took(start: datetime, end: datetime) -> str:
    seconds = max(0.0, end.timestamp() - start.timestamp())
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else durations.rough(seconds)
