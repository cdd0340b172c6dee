"""A queue's state in a few words, the same in its row and on its page."""

from collections.abc import Iterator

from queues import names
from queues.limits import RATE_LIMIT
from queues.models import Engine
from queues.reports.findings import Finding
from queues.reports.queue_state import QueueState
from queues.reports.recent import RECENT_MINUTES, Recent
from queues.reports.verdict import BEHIND_SECONDS
from queues.wording.parts import counted, some_of


def badges(queue: QueueState, found: list[Finding]) -> list[tuple[str, str]]:
    """Each one's text and tone."""
    held = [(queue.summary, "held")] if queue.holds else []
    if Finding.ON_TRIAL in found:
        held.append((Finding.ON_TRIAL.label, "held"))
    return held + [(finding.label, finding.tone) for finding in found if finding.tone != "held"]


def engines(queue: QueueState) -> str:
    return ", ".join(engine.label for engine in sorted(queue.engines))


def about(queue: QueueState, lately: Recent) -> Iterator[str]:
    """Its engines and its last few minutes."""
    if queue.engines:
        yield engines(queue)
    known, period = queue.gate_jobs.outcomes_known, f"in the last {RECENT_MINUTES} minutes"
    partly = "" if known else ", of those that Deck knows of"
    if not queue.only_records and (known or queue.stores_jobs or lately.succeeded or lately.failed):
        attempts = counted(lately.succeeded, "attempt")
        yield f"{attempts} succeeded and {lately.failed:,} failed {period}{partly}"
    if lately.delivered or (known and Engine.KAFKA in queue.engines):
        yield f"{counted(lately.delivered, 'record')} delivered {period}{partly}"
    if lately.unrun:
        yield f"{counted(lately.unrun, 'job')} failed unrun"


def rate(queue: QueueState) -> str:
    return queue.limit_line(RATE_LIMIT).text if queue.limits.rate_limit else ""


def slots_taken(queue: QueueState) -> str:
    """Why it waits, where that is no fault of its own. Else empty."""
    if not queue.slots_taken_by:
        return ""
    others = some_of(list(map(names.visible, queue.slots_taken_by)))
    return f"Its workers are blocked by overdue or cancelled jobs of {others}."


def state_without_badge(queue: QueueState) -> str:
    if queue.limiting:
        return queue.limiting
    if queue.slots_taken_by:
        return "Waiting for slots"
    if (queue.oldest_wait_seconds or 0) >= BEHIND_SECONDS:
        return "Catching up"
    if queue.at_limit and queue.waiting.at_least:
        return "At its limit"
    if (queue.group_wait_seconds or 0) >= BEHIND_SECONDS:
        return "Waiting for groups"
    return "Active"
