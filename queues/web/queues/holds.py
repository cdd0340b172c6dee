"""What the pause and resume views share."""

from queues.audit.sentences import target_name
from queues.db.targets import Target
from queues.dispatch import holds
from queues.dispatch.holds import Hold
from queues.errors import Changed, Conflict
from queues.reports.banners import is_own_timed
from queues.web.page import Page


def name_of(target: Target) -> str:
    return target_name(target.queue)


def own_timed_pause(page: Page) -> Hold:
    """The pause that `?version=` names. The control checks again, under its lock, that it lives."""
    target, version = page.target, page.request.GET.get("version")
    hold = next(
        (h for h in holds.on(target) if (h.queue, h.version) == (target.queue, version)), None
    )
    if hold is None:
        raise Changed
    if not is_own_timed(page.principal, hold):
        raise Conflict("Only your own timed pause can be changed without a confirmation.")
    return hold


def still_held(remaining: list[Hold]) -> str:
    """A sentence to follow an outcome, with its leading space. Empty if nothing remains."""
    words = {
        "pause": "a pause by {}",
        "window": "a maintenance window",
        "inactive": "being inactive",
    }
    causes = [
        words[hold.kind].format(hold.actor["label"]) + (" on all queues" if not hold.queue else "")
        for hold in remaining
    ]
    more = f" and {len(causes) - 3} more" if len(causes) > 3 else ""
    return f" Still held by {', '.join(causes[:3])}{more}." if causes else ""
