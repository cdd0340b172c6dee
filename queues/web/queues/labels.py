"""A queue's state in a few words, the same in its row and on its page."""

from queues.limits import RATE_LIMIT
from queues.reports.findings import Finding
from queues.reports.queue_state import QueueState
from queues.reports.verdict import BEHIND_SECONDS


def badges(queue: QueueState, found: list[Finding]) -> list[tuple[str, str]]:
    """Each one's text and tone."""
    held = [(queue.summary, "held")] if queue.holds else []
    return held + [(finding.label, "danger") for finding in found if finding.needs_action]


def engines(queue: QueueState) -> str:
    return ", ".join(engine.label for engine in sorted(queue.engines))


def rate(queue: QueueState) -> str:
    in_force = queue.limits.rate_limit and queue.stores_jobs
    return queue.limits.line(RATE_LIMIT).text if in_force else ""


def state_without_badge(queue: QueueState) -> str:
    if (queue.oldest_wait_seconds or 0) >= BEHIND_SECONDS:
        return "Catching up"
    if queue.at_limit and queue.counts["waiting"]:
        return "At its limit"
    return "Active"
