from typing import Any

from django.http import HttpResponse

from queues.controls import removal
from queues.db.targets import Target
from queues.reports.queues import queue_state
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.outcomes import Done
from queues.web.page import Page, action_view
from queues.wording.parts import target_name


@action_view()
def remove_queue(page: Page) -> HttpResponse:
    target = Target(page.namespace, page.queue)

    def describe() -> Step:
        queue = queue_state(page.principal, target)
        obstacles, listed = removal.obstacles(page.namespace, queue.name), removal.is_listed(target)
        limits = [line for line in queue.limit_lines if line.is_set]
        return Step(
            f"Remove {target_name(target)}",
            "Remove queue" if listed and not obstacles else "",
            "queues/controls/remove.html",
            {"queue": queue, "obstacles": obstacles, "limits": limits},
            seen=[queue.fingerprint, sorted(queue.draining_builds)],
            typed_name=queue.name,
        )

    def act(data: dict[str, Any]) -> Done:
        removed = removal.remove_queue(page.principal, target, data["reason"])
        return Done(removal.outcome(target, removed), removed, page.url("queues:overview"))

    return confirm(page, describe, act, ReasonForm, lock=target)
