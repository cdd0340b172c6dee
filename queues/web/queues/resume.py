"""Lifting one pause, and setting limits in the same step."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from queues import names
from queues.access import Permission
from queues.controls import pauses
from queues.db.targets import Target
from queues.errors import Changed
from queues.limits import LimitValues
from queues.reports.backlog import seconds_to_clear
from queues.reports.queue_state import QueueState
from queues.reports.queues import overview_of, queue_state
from queues.web.confirm import Done, Step, confirm, done
from queues.web.page import Page, action_view, page_view
from queues.web.queues.holds import name_of, own_timed_pause, still_held
from queues.web.queues.limit_forms import ResumeForm


@action_view()
def resume(page: Page) -> HttpResponse:
    target = page.target
    key = names.key(page.request.GET.get("key", names.DEFAULT_KEY))

    def describe() -> Step:
        read = overview_of(page.principal, target)
        queue = read.queues[0] if target.queue else None
        holds = queue.holds if queue else read.namespace_holds
        hold = next((h for h in holds if (h.queue, h.key) == (target.queue, key)), None)
        others = [other for other in holds if (other.queue, other.key) != (target.queue, key)]
        context = {
            "now": read.at,
            "hold": hold,
            "others": others,
            "queue": queue,
            "throttles": [one for one in queue.enforced_limits if one.throttles] if queue else [],
            "waiting": sum(each.waiting for each in read.queues),
            "held_apart": len({each.queue for each in read.holds if each.queue}),
            **(_estimate(page, queue, queue.limits) if queue else {}),
        }
        verb = "Resume queue" if queue else "Resume all queues"
        if others:
            verb = "Lift this pause"
        return Step(
            f"Resume {name_of(target)}",
            verb if hold else "",
            "queues/controls/resume.html",
            context,
            {"shown": queue.fingerprint if queue else read.fingerprint},
            queue.limits.by_field() if queue else {},
        )

    def act(record: dict[str, Any], data: dict[str, Any]) -> Done:
        result = pauses.resume(
            page.principal,
            target,
            key=key,
            reason=data["reason"],
            limits=data["limits"] if target.queue else None,
            shown=record["shown"],
        )
        return _outcome(target, result)

    return confirm(page, describe, act, ResumeForm)


@page_view(Permission.CONTROL, methods=("POST",))
def resume_now(page: Page) -> HttpResponse:
    """One click, for your own timed pause as it was displayed."""
    try:
        hold = own_timed_pause(page)
        result = pauses.resume(
            page.principal, page.target, key=hold.key or "", version=hold.version
        )
    except Changed:
        return done(page, Done("That pause has ended or changed, so nothing was lifted.", False))
    return done(page, _outcome(page.target, result))


@page_view(Permission.CONTROL)
def estimate(page: Page) -> HttpResponse:
    """The dialog's estimate again, under the limits typed so far."""
    queue = queue_state(page.principal, Target(page.namespace, page.queue))
    form = ResumeForm(page.request.GET)
    if not form.is_valid():
        return HttpResponse(status=204)
    typed = queue.limits.replace(form.cleaned_data["limits"])
    context = {"queue": queue, **_estimate(page, queue, typed)}
    return render(page.request, "queues/controls/estimate.html", context)


def _estimate(page: Page, queue: QueueState, under: LimitValues) -> dict[str, Any]:
    return {
        "backlog": queue.counts["waiting"],
        "seconds": seconds_to_clear(page.principal, queue, under),
    }


def _outcome(target: Target, result: pauses.Result) -> Done:
    if result.outcome == pauses.Outcome.NOT_PAUSED:
        return Done("That pause had already ended." + still_held(result.holds), changed=False)
    if result.holds:
        return Done(f"Lifted that pause on {name_of(target)}.{still_held(result.holds)}")
    return Done(f"Resumed {name_of(target)}.")
