"""Lifting one pause, and setting limits in the same step."""

from functools import partial
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from queues import names
from queues.access import Permission
from queues.controls import pauses
from queues.db.targets import Target
from queues.dispatch.holds import with_key
from queues.errors import Changed
from queues.limits import NARROW_LIMITS, LimitValues
from queues.reports import windows
from queues.reports.backlog import has_group_limits, seconds_at_rate, seconds_to_clear
from queues.reports.queue_state import QueueState
from queues.reports.queues import queue_state
from queues.web.confirm import Step, confirm
from queues.web.outcomes import Done, done, once
from queues.web.page import Page, action_view, page_view
from queues.web.queues import narrow, trials
from queues.web.queues.holds import own_timed_pause, read_for_step
from queues.web.queues.limit_forms import ResumeForm
from queues.wording.holds import still_held
from queues.wording.parts import target_name


@action_view()
def resume(page: Page) -> HttpResponse:
    target = page.controlled
    key = names.key(page.request.GET.get("key", names.DEFAULT_KEY))

    def describe() -> Step:
        if target.is_narrow:
            return narrow.resume_step(page, target, key)
        read, queues = read_for_step(page, target)
        queue = read.queues[0] if target.queue else None
        holds = queue.holds if queue else read.namespace_holds
        hold = with_key(holds, target.queue, key)
        others = [other for other in holds if (other.queue, other.key) != (target.queue, key)]
        throttles = [one for one in queue.enforced_limits if one.throttles] if queue else []
        here = [] if queue else [one for one in page.holds.live if one.namespace == page.namespace]
        held_apart = sorted({each.queue for each in here if each.queue})
        narrow_pauses = [one for one in page.holds.narrow if one.namespace == page.namespace]
        opens_again = None
        if hold and hold.window_id:
            opens_again = windows.next_occurrence(page.principal, page.namespace, hold.window_id)
        context = {
            "opens_again": opens_again,
            "stopped": lambda: all(each.stopped for each in queues()),
            "hold": hold,
            "others": others,
            "queue": queue,
            "throttles": throttles,
            "throttled": [queue.limit_line(one) for one in throttles] if queue else [],
            "waiting": lambda: sum(each.waiting for each in queues()),
            "held_apart": len(held_apart),
            "narrow_pauses": len(narrow_pauses),
            **(_estimate(page, queue, queue.limits) if queue else {}),
        }
        verb = "Resume queue" if queue else "Resume all queues"
        if others:
            verb = "Lift this pause"
        return Step(
            f"Resume {target_name(target.queue)}",
            verb if hold else "",
            "queues/controls/resume.html",
            context,
            seen=[queue.fingerprint if queue else [read.fingerprint, held_apart], opens_again],
            initial=queue.limits.by_field() if queue else {},
        )

    def act(data: dict[str, Any]) -> Done:
        result = pauses.resume(
            page.principal,
            target,
            key=key,
            reason=data["reason"],
            limits=None if target.is_namespace else data["limits"],
            trial=data["trial"],
        )
        return _outcome(result)

    form = partial(ResumeForm, limits=NARROW_LIMITS.get(target.kind))
    return confirm(
        page, lambda: trials.offered_in(describe(), page, target), act, form, lock=target
    )


@page_view(Permission.CONTROL, methods=("POST",))
def resume_now(page: Page) -> HttpResponse:
    """One click, for your own timed pause as it was displayed."""

    def act() -> Done:
        hold = own_timed_pause(page)
        return _outcome(
            pauses.resume(page.principal, hold.target, key=hold.key or "", version=hold.version)
        )

    try:
        return done(page, once(page, act))
    except Changed:
        return done(page, Done("That pause has ended or changed, so nothing was lifted.", False))


@page_view(Permission.CONTROL)
def estimate(page: Page) -> HttpResponse:
    """The dialog's estimate again, under the limits typed so far."""
    queue = queue_state(page.principal, Target(page.namespace, page.queue))
    form = ResumeForm(page.request.GET, initial=queue.limits.by_field())
    if not form.is_valid():
        return HttpResponse(status=204)
    typed = queue.limits.replace(form.cleaned_data["limits"])
    context = {"queue": queue, **_estimate(page, queue, typed)}
    return render(page.request, "queues/controls/estimate.html", context)


def _estimate(page: Page, queue: QueueState, under: LimitValues) -> dict[str, Any]:
    return {
        "backlog": queue.counts["waiting"],
        "at_rate": seconds_at_rate(queue.waiting.at_least, under),
        "group_limits": has_group_limits(page.principal, queue),
        "seconds": seconds_to_clear(page.principal, queue, under),
    }


def _outcome(result: pauses.Result) -> Done:
    return Done(result.message + still_held(result.holds), result.changed)
