"""History on a queue's page."""

from typing import Any

from django import template

from queues.reports.queue_state import QueueState
from queues.web.history import charts as chart_page

register = template.Library()


@register.inclusion_tag("queues/history/charts.html", takes_context=True)
def charts(context: template.Context, state: QueueState) -> dict[str, Any]:
    return chart_page.context(context["page"], state)
