"""What the pause and resume views share."""

from collections.abc import Callable

from queues.db.targets import Target
from queues.dispatch import holds
from queues.dispatch.holds import Hold
from queues.errors import Changed, Conflict
from queues.reports.banners import is_own_timed
from queues.reports.queue_state import QueueState
from queues.reports.queues import Overview, overview_of, overview_under
from queues.web.page import Page


def own_timed_pause(page: Page) -> Hold:
    """The pause that `?version=` names. The control checks again, under its lock, that it lives."""
    target, version = page.controlled, page.request.GET.get("version")
    hold = next((h for h in holds.on(target) if h.is_on(target) and h.version == version), None)
    if hold is None:
        raise Changed
    if not is_own_timed(page.principal, hold):
        raise Conflict("Only your own timed pause can be changed without a confirmation.")
    return hold


def read_for_step(page: Page, target: Target) -> tuple[Overview, Callable[[], list[QueueState]]]:
    """The target's holds, and a way to read its queues.

    Claims wait while a step is confirmed, so a namespace's queues are read only to be shown.
    """
    if target.queue is None:
        read = overview_under(page.principal, page.holds, page.namespace, [])
        return read, lambda: page.overview.queues
    read = overview_of(page.principal, target)
    return read, lambda: read.queues
