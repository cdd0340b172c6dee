"""The active flag."""

from typing import Any

from django.http import HttpResponse

from queues.controls.limits import set_limits
from queues.db.targets import Target
from queues.dispatch import holds
from queues.reports.queues import queue_state
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.outcomes import Done
from queues.web.page import Page, action_view
from queues.wording.holds import still_held
from queues.wording.parts import target_name


@action_view()
def set_active(page: Page, active: bool) -> HttpResponse:
    target = Target(page.namespace, page.queue)
    verb = "Activate" if active else "Deactivate"

    def describe() -> Step:
        queue = queue_state(page.principal, target)
        return Step(
            f"{verb} {target_name(queue.name)}",
            f"{verb} queue" if queue.limits.active != active else "",
            "queues/controls/active.html",
            {"queue": queue, "stopped": queue.stopped, "active": active, "others": queue.pauses},
            seen=[queue.fingerprint, sorted(queue.gated_engines)],
        )

    def act(data: dict[str, Any]) -> Done:
        result = set_limits(page.principal, target, {"active": active}, reason=data["reason"])
        return Done(result.message + still_held(holds.on(target) if active else []), result.changed)

    return confirm(page, describe, act, ReasonForm, lock=target)
