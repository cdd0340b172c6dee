"""What only the pages about jobs need to write."""

from datetime import datetime

from django import template

from queues import durations
from queues.models import Queue

register = template.Library()


@register.filter
def took(start: datetime, end: datetime) -> str:
    seconds = max(0.0, end.timestamp() - start.timestamp())
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else durations.rough(seconds)


@register.filter
def rate(limits: Queue) -> str:
    return f"{limits.rate_limit:,} per {durations.RATE_PERIODS[limits.rate_period_seconds or 1]}"
