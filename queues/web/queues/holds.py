"""What the pause and resume views share."""

from queues.dispatch import holds
from queues.dispatch.holds import Hold
from queues.errors import Changed, Conflict
from queues.reports.banners import is_own_timed
from queues.web.page import Page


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
