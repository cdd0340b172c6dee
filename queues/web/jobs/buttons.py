from typing import NamedTuple

from queues.models import Repair
from queues.repairs.batches import permission_for
from queues.repairs.job_actions import APPLIES_TO
from queues.web.page import Page


class Button(NamedTuple):
    action: Repair.Action
    url: str  # Post to it for a preview: of the jobs in `job`, or with none, of all that match.


def buttons(page: Page, state: str, *, stopping: bool = False, **filters: object) -> list[Button]:
    """What this person may do to jobs in this state. `stopping`: all were asked to stop."""
    if stopping:
        return []
    return [
        Button(action, page.url("queues:preview_repair", action=action, state=state, **filters))
        for action, states in APPLIES_TO.items()
        if state in states and page.may[permission_for(action)]
    ]
