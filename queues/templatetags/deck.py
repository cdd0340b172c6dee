"""The filters and tags of Deck's templates."""

import hashlib
from html import escape
from typing import Any

from django import template
from django.utils.safestring import SafeString

from queues import names
from queues.db.targets import Target
from queues.dispatch.holds import Hold
from queues.models import engines
from queues.reports import suggestions
from queues.reports.names import UnknownName, unknown_name
from queues.reports.narrow_names import unknown_narrow_name
from queues.reports.queue_state import QueueState
from queues.reports.queues import queue_names
from queues.web import formats
from queues.web.queues import charts as chart_page
from queues.web.queues import labels, limit_forms, narrow, task_figures
from queues.wording import actors, holds, parts

register = template.Library()

for format_ in (
    actors.actor_name,
    actors.author,
    formats.ago,
    formats.count,
    formats.countdown,
    parts.counted,
    formats.duration,
    parts.exact_time,
    parts.short_target_name,
    parts.short_task,
    parts.target_name,
    formats.iso,
    formats.number,
    formats.rough,
    formats.took,
    holds.reason_author,
    holds.terms,
    labels.rate,
    names.visible,
    limit_forms.bound_fields,
):
    register.filter(format_)
register.filter(task_figures.failure_rate)
register.filter(task_figures.run_time)
register.filter("sentence", formats.html)
register.filter("engine_names", engines.in_words)


@register.simple_tag
def hold_sentence(hold: Hold, stopped: bool = True, queue_url: str = "") -> SafeString:
    heading = formats.html(holds.heading(hold, stopped), queue_url)
    return SafeString(f"<strong>{heading}</strong> {formats.html(holds.terms(hold))}")


@register.simple_tag
def gated_engines(conjunction: str) -> str:
    return engines.in_words(engines.GATED, conjunction)


@register.simple_tag
def stored_engines(conjunction: str) -> str:
    return engines.in_words(engines.STORED, conjunction)


@register.simple_tag(takes_context=True)
def queue_suggestions(context: template.Context) -> SafeString:
    """For an input with `list="queue-names"`."""
    page = context["page"]
    return _datalist("queue", queue_names(page.principal, page.namespace))


@register.simple_tag(takes_context=True)
def name_suggestions(context: template.Context, target: Target) -> SafeString:
    """For inputs with `list="task-names"` and `list="error-names"`."""
    offered = suggestions.offered(context["page"].principal, target)
    return SafeString("".join(_datalist(field, known) for field, known in offered.items()))


def _datalist(field: str, known: list[str]) -> SafeString:
    options = "".join(f'<option value="{escape(name)}"></option>' for name in known)
    return SafeString(f'<datalist id="{field}-names">{options}</datalist>')


@register.simple_tag(takes_context=True)
def unknown_queue(
    context: template.Context, queue: Target | QueueState | None = None
) -> UnknownName | None:
    """For `parts/unknown_name.html`. By default, about the queue in the URL."""
    page = context["page"]
    return unknown_name(page.principal, queue or page.target)


@register.simple_tag(takes_context=True)
def unknown_task_or_group(context: template.Context) -> UnknownName | None:
    """For `narrow/unknown_name.html`, about the one in the URL."""
    page = context["page"]
    return unknown_narrow_name(page.principal, page.controlled)


@register.simple_tag(takes_context=True)
def link(context: template.Context, name: str, /, *args: object, **query: object) -> str:
    """`{% url %}` that stays in the namespace. Keyword arguments become the query."""
    return str(context["page"].url(name, *args, **query))


@register.inclusion_tag("queues/queue/charts.html", takes_context=True)
def charts(context: template.Context, state: QueueState) -> dict[str, Any]:
    return chart_page.context(context["page"], state)


@register.inclusion_tag("queues/narrow/buttons.html", takes_context=True)
def narrow_buttons(
    context: template.Context,
    task: str | None = None,
    group: str | None = None,
    limits: bool = True,
    labelled: bool = False,
) -> dict[str, Any]:
    """Pause or Resume, and Limits, for a task or a group. `labelled` says which on the button."""
    page = context["page"]
    state = narrow.shown(page, task, group)
    return {"page": page, "may": page.may, "state": state, "limits": limits, "labelled": labelled}


@register.inclusion_tag("queues/narrow/badges.html", takes_context=True)
def narrow_badges(
    context: template.Context, task: str | None = None, group: str | None = None
) -> dict[str, Any]:
    """That a task or group is paused, and its limits. Nothing if it has neither."""
    return {"state": narrow.shown(context["page"], task, group)}


@register.filter
def element_id(target: Target) -> str:
    """By which a refresh knows the target's row again."""
    return f"{target.kind}-{hashlib.sha256(target.name.encode()).hexdigest()[:16]}"


@register.filter
def visible_names(listed: list[str]) -> str:
    return ", ".join(map(names.visible, listed))


@register.filter
def name_items(listed: list[str]) -> SafeString:
    """There may be thousands, which a template's loop would take a second over."""
    items = (f'<li class="name">{escape(names.visible(name))}</li>' for name in listed)
    return SafeString("".join(items))
