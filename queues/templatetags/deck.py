"""Numbers, durations, times and links, written the same way whatever the project's locale."""

from datetime import UTC, datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from queues import durations

register = template.Library()
ZERO = mark_safe('<span class="zero">0</span>')


@register.filter
def number(value: float) -> str:
    return f"{round(value):,}"


@register.filter
def count(value: int) -> str:
    """A number for a table, where zeros are muted."""
    return number(value) if value else ZERO


@register.filter
def counted(value: int, noun: str) -> str:
    """`1 job`, `1,200 jobs`."""
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


@register.filter
def duration(seconds: float) -> str:
    return durations.exact(seconds)


@register.filter
def rough(seconds: float) -> str:
    return durations.rough(seconds)


@register.filter
def exact_time(moment: datetime) -> str:
    return moment.astimezone(timezone.get_current_timezone()).strftime("%Y-%m-%d %H:%M:%S %Z")


@register.filter
def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


@register.filter
def ago(moment: datetime | None, now: datetime) -> str:
    """`3m ago` or `in 2h 5m`, with the exact time on hover or tap."""
    if moment is None:
        return ""
    seconds = now.timestamp() - moment.timestamp()
    size = abs(seconds)
    span = durations.exact(size, most_units=1 if size < durations.HOUR else 2)
    text = "just now" if size < 1 else f"{span} ago" if seconds > 0 else f"in {span}"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', iso(moment), exact_time(moment), text
    )


@register.filter
def countdown(deadline: datetime, now: datetime) -> SafeString:
    """The time left, which the page's script keeps ticking."""
    return format_html(
        '<time datetime="{}" title="{}" data-countdown>{}</time>',
        iso(deadline),
        exact_time(deadline),
        durations.rough(deadline.timestamp() - now.timestamp() + 0.999),
    )


@register.simple_tag(takes_context=True)
def link(context: template.Context, name: str, /, *args: object, **query: object) -> str:
    """`{% url %}` that stays in the namespace. Keyword arguments become the query."""
    return str(context["page"].url(name, *args, **query))
