"""The overview's rows, as text.

A template filter, `{% url %}` or `{% include %}` for each cell would cost more than the rest of
the page, so the cells are worked out here.
"""

from typing import Any
from urllib.parse import quote_plus

from queues import durations
from queues.models import Engine
from queues.reports.charts import throughput
from queues.reports.queue_state import QueueState
from queues.reports.verdict import Finding
from queues.templatetags.deck import count
from queues.web.history.sparklines import sparkline
from queues.web.page import Page

Row = dict[str, Any]
LINKS = ("queue", "pause", "resume", "activate", "jobs")


def rows(page: Page, queues: list[QueueState], found: dict[str, list[Finding]]) -> list[Row]:
    links = {name: page.url(f"queues:{name}") + "&queue=" for name in LINKS}
    recent = throughput(page.principal, page.namespace, page.overview.at) if queues else {}
    return [
        _row(queue, found[queue.name], links) | {"sparkline": sparkline(recent.get(queue.name))}
        for queue in queues
    ]


def badges(queue: QueueState, found: list[Finding]) -> list[tuple[str, str]]:
    """Each one's text and tone."""
    held = [(queue.summary, "held")] if queue.holds else []
    return held + [(finding.label, "danger") for finding in found if finding.needs_action]


def engines(queue: QueueState) -> str:
    return ", ".join(engine.label for engine in sorted(queue.engines))


def rate(queue: QueueState) -> str:
    count, period = queue.limits.rate_limit, queue.limits.rate_period_seconds
    return f"{count:,} per {durations.RATE_PERIODS[period]}" if count and period else ""


def calm_state(queue: QueueState) -> str:
    """For a queue with no badge."""
    if queue.engines_without_gate:
        return "No gate connected"
    if queue.at_limit and queue.waiting:
        return "At its limit"
    return "Active"


def _row(queue: QueueState, found: list[Finding], links: dict[str, str]) -> Row:
    name = quote_plus(queue.name)
    own = [hold for hold in queue.holds if hold.queue is not None]
    if not own:
        verb, action = "Pause", links["pause"] + name
    elif len(own) > 1:
        verb, action = "Holds", links["queue"] + name
    elif own[0].key is None:
        verb, action = "Activate", links["activate"] + name
    else:
        verb, action = "Resume", f"{links['resume']}{name}&key={quote_plus(own[0].key)}"
    shown = badges(queue, found)
    wait, cap = queue.oldest_wait_seconds, queue.limits.max_workers
    failed = queue.counts["failed"]
    return {
        "queue": queue,
        "name": queue.name,
        "id": name,
        "url": links["queue"] + name,
        "engines": "" if queue.engines <= {Engine.DJANGO} else engines(queue),
        "badges": shown,
        "calm": "" if shown else calm_state(queue),
        "rate": rate(queue),
        "holds": own,
        "held_with_all": len(own) < len(queue.holds),
        "waiting": count(queue.waiting),
        "oldest": "" if wait is None else durations.rough(wait),
        "running": count(queue.running),
        "cap": f"{cap:,}" if cap else "",
        "failed": count(failed) if queue.offers_limits else "",
        "failed_url": failed and f"{links['jobs']}{name}&state=failed",
        "workers": count(len(queue.live_workers)),
        "verb": verb,
        "action": action,
    }
