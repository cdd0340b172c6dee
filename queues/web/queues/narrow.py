"""Tasks and groups: the list of those that are paused or limited, and their confirm steps."""

from functools import cache
from typing import Any

from django import forms
from django.http import HttpResponse

from queues.access import Permission
from queues.db.targets import Target
from queues.dispatch.holds import with_key
from queues.reports.narrow import NarrowState, narrow_states, target_of, uncovered, waiting
from queues.web.confirm import Step
from queues.web.layout import render, render_dialog
from queues.web.outcomes import back_url
from queues.web.page import Page, page_view
from queues.wording.parts import target_name

MOST_LISTED = 100
TEMPLATE = "queues/narrow/{}.html"


@page_view()
def listing(page: Page) -> HttpResponse:
    text = page.request.GET.get("q", "")
    wanted = text.strip().casefold()
    found = [state for state in page.narrow.values() if wanted in state.target.name.casefold()]
    context = {"text": text, "found": len(found), "states": found[:MOST_LISTED]}
    return render(page, TEMPLATE.format("page"), context, live=True)


@page_view(Permission.CONTROL)
def by_name(page: Page) -> HttpResponse:
    kind = "group" if page.request.GET.get("kind") == "group" else "task"
    context = {"title": f"Pause or limit a {kind}", "kind": kind, "back": back_url(page)}
    return render_dialog(page, TEMPLATE.format("by_name"), context)


def state_of(page: Page, target: Target) -> NarrowState:
    return narrow_states(page.principal, page.holds, page.namespace, [target])[target]


def pause_step(page: Page, target: Target) -> Step:
    state = state_of(page, target)
    current, name = state.default_pause, target_name(target)
    title, verb = f"Pause {name}", f"Pause {target.kind}"
    if current and current.deadline:
        title, verb = f"Change the pause on {name}", "Change the pause"
    elif current:
        title, verb = f"Already paused: {name}", ""
    others = [hold for hold in state.holds if hold is not current]
    return _step(page, state, title, verb, "pause", {"current": current, "others": others})


def resume_step(page: Page, target: Target, key: str) -> Step:
    state = state_of(page, target)
    hold = with_key(state.pauses, target, key)
    others = [other for other in state.holds if other is not hold]
    verb = "" if not hold else "Lift this pause" if others else f"Resume {target.kind}"
    context = {"hold": hold, "others": others, "throttles": state.declared_limits}
    title = f"Resume {target_name(target)}"
    return _step(page, state, title, verb, "resume", context, initial=state.limits.by_field())


def limits_step(page: Page, target: Target, typed: forms.Form) -> Step:
    state = state_of(page, target)
    old = state.limits.by_field()
    new = old | typed.cleaned_data["limits"]
    changes = [
        {"limit": limit, "before": before, "after": after}
        for limit in state.declared_limits
        if (before := limit.in_words(old)) != (after := limit.in_words(new))
    ]
    title, verb = f"Change the limits of {target_name(target)}", "Change limits" if changes else ""
    context = {"changes": changes, "after": new, "typed": typed}
    return _step(page, state, title, verb, "limits_review", context, seen=new)


def _step(
    page: Page,
    state: NarrowState,
    title: str,
    verb: str,
    template: str,
    context: dict[str, Any],
    *,
    initial: dict[str, Any] | None = None,
    seen: object = None,
) -> Step:
    gated = uncovered(page.principal, page.namespace)
    context = {**context, "state": state, "stopped": state.stopped, "uncovered": gated}
    # Claims wait while a step is confirmed, so this is read only to be shown.
    context["waiting"] = cache(lambda: waiting(page.principal, state.target))
    seen = [state.fingerprint, gated, seen]
    return Step(title, verb, TEMPLATE.format(template), context, seen=seen, initial=initial or {})


def shown(page: Page, task: str | None, group: str | None) -> NarrowState | None:
    """For a row, at no query of its own. None for a name that no control could take."""
    if (target := target_of(page.namespace, task, group)) is None:
        return None
    return page.narrow.get(target) or NarrowState(target, page.holds.at, 0, [])
