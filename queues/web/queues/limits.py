"""Changing limits: a form, then a confirm step that says what each change will do."""

from typing import Any

from django.http import HttpResponse

from queues import conf
from queues.controls.limits import set_limits
from queues.db.targets import Target
from queues.limits import LIMITS, NARROW_LIMITS, THROTTLES
from queues.reports.queue_state import QueueState
from queues.reports.queues import queue_state
from queues.reports.workers import longest_silence
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.layout import render_dialog
from queues.web.outcomes import Done, back_url
from queues.web.page import Page, action_view
from queues.web.queues import narrow
from queues.web.queues.limit_forms import LimitsForm
from queues.wording.parts import target_name

EFFECT = "queues/controls/effects/{}.html"


@action_view()
def limits(page: Page) -> HttpResponse:
    post, target = page.request.POST, page.controlled
    context: dict[str, Any]
    if target.is_narrow:
        state = narrow.state_of(page, target)
        values, template = state.limits, "queues/narrow/limits.html"
        context = {"offered": state.declared_limits}
    else:
        queue = queue_state(page.principal, Target(page.namespace, page.queue))
        values, template = queue.limits, "queues/controls/limits.html"
        context = {"offered": queue.enforced_limits, "queue": queue}
    declared = NARROW_LIMITS.get(target.kind)
    form = LimitsForm(post or None, limits=declared, initial=values.by_field())
    if "change" not in post and form.is_valid():
        return _confirm(page, target, form)
    context |= {"title": f"Limits of {target_name(target)}", "form": form, "back": back_url(page)}
    return render_dialog(page, template, context, status=400 if form.errors else 200)


def _confirm(page: Page, target: Target, form: LimitsForm) -> HttpResponse:
    wanted = form.cleaned_data["limits"]

    def describe() -> Step:
        if target.is_narrow:
            return narrow.limits_step(page, target, form)
        queue = queue_state(page.principal, target)
        context = {**_effects(page, queue, wanted), "typed": form}
        return Step(
            f"Change the limits of {target_name(queue.name)}",
            "Change limits" if context["changes"] else "",
            "queues/controls/limits_review.html",
            context,
            seen=[
                queue.fingerprint,
                queue.limits_caveat,
                bool(queue.limits_warning),
                context["after"],
            ],
        )

    def act(data: dict[str, Any]) -> Done:
        result = set_limits(page.principal, target, wanted, reason=data["reason"])
        return Done(result.message, result.changed)

    return confirm(page, describe, act, ReasonForm, lock=target)


def _effects(page: Page, queue: QueueState, wanted: dict[str, Any]) -> dict[str, Any]:
    old = queue.limits.by_field()
    new = old | wanted
    changes = [
        {
            "limit": limit,
            "before": before,
            "after": after,
            "templates": [EFFECT.format(limit.name), EFFECT.format("declared")],
        }
        for limit in LIMITS
        if (before := limit.in_words(old)) != (after := limit.in_words(new))
    ]
    return {
        "queue": queue,
        "changes": changes,
        "after": new,
        "leased": queue.under_cap,
        "throttled": any(new[limit.name] for limit in THROTTLES),
        "timeout": wanted.get("zombie_timeout_seconds") or conf.zombie_timeout(),
        "silence": longest_silence(page.principal, queue.target),
    }
