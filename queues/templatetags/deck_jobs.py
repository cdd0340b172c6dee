"""What only the pages about jobs need to write."""

from datetime import datetime

from django import template

from queues import durations
from queues.web.labels import rate

register = template.Library()
register.filter(rate)


@register.filter
def took(start: datetime, end: datetime) -> str:
    seconds = max(0.0, end.timestamp() - start.timestamp())
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else durations.rough(seconds)
