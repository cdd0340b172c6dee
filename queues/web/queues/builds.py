"""Draining and resuming one build's workers on a queue."""

from typing import Any

from django.http import HttpResponse

from queues.controls import builds as controls
from queues.db.targets import Target
from queues.errors import NotFound
from queues.reports.builds import builds_of
from queues.reports.queues import queue_state
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.outcomes import Done
from queues.web.page import Page, action_view
from queues.wording import builds as wording
from queues.wording.parts import target_name


@action_view()
def set_draining(page: Page, draining: bool) -> HttpResponse:
    target, name = Target(page.namespace, page.queue), page.request.GET.get("build", "")
    verb = "Drain" if draining else "Resume"

    def describe() -> Step:
        queue = queue_state(page.principal, target)
        builds = {build.name: build for build in builds_of(queue)}
        if (build := builds.pop(name, None)) is None:
            raise NotFound("No worker of that build serves this queue now.")
        remaining = sum(len(other.live) for other in builds.values() if not other.drain)
        context = {
            "queue": queue,
            "build": build,
            "draining": draining,
            "remaining": remaining,
        }
        return Step(
            f"{verb} {wording.label(name)} on {target_name(queue.name)}",
            f"{verb} build" if bool(build.drain) != draining else "",
            "queues/controls/build.html",
            context,
            seen=[queue.fingerprint, draining and bool(remaining)],
        )

    def act(data: dict[str, Any]) -> Done:
        if draining:
            controls.drain_build(page.principal, target, name, data["reason"])
            return Done(wording.drained(name, target.queue))
        changed = controls.resume_build(page.principal, target, name, data["reason"])
        return Done(wording.resumed(name, target.queue, changed), changed)

    return confirm(page, describe, act, ReasonForm, lock=target)
