"""Changing limits: a form, then a confirm step that says what each change will do."""

from typing import Any

from django.http import HttpResponse

from queues import conf
from queues.controls.limits import set_limits
from queues.db.targets import Target
from queues.errors import Conflict
from queues.limits import LIMITS, LimitValues
from queues.reports.queue_state import QueueState
from queues.reports.queues import queue_state
from queues.reports.workers import longest_silence
from queues.web.confirm import Done, Step, back_url, confirm
from queues.web.forms import ReasonForm
from queues.web.layout import render_dialog
from queues.web.page import Page, action_view
from queues.web.queues.limit_forms import LimitsForm

EFFECT = "queues/controls/effects/{}.html"


@action_view()
def limits(page: Page) -> HttpResponse:
    post, target = page.request.POST, Target(page.namespace, page.queue)
    queue = queue_state(page.principal, target)
    if not queue.enforced_limits:
        raise Conflict(queue.limits_caveat)

    form = LimitsForm(post) if post else LimitsForm(initial=queue.limits.by_field())
    if form.is_valid():
        return _confirm(page, target, post.get("opened_with", ""), form)
    context = {
        "title": f"Limits of {queue.name}",
        "form": form,
        "queue": queue,
        "opened_with": post.get("opened_with", _pack(queue.limits)),
        "back": back_url(page),
    }
    status = 400 if form.is_bound else 200
    return render_dialog(page, "queues/controls/limits.html", context, status=status)


def _pack(stored: LimitValues) -> str:
    return " ".join(f"{name}={value}" for name, value in stored.by_field().items())


def _confirm(page: Page, target: Target, opened_with: str, form: LimitsForm) -> HttpResponse:
    # Only the limits that the operator edited, so that a colleague's change to another is kept.
    typed = form.cleaned_data["limits"]
    edited = {name for name, value in typed.items() if f"{name}={value}" not in opened_with.split()}
    wanted = {name: typed[name] for one in LIMITS if edited & {*one.fields} for name in one.fields}

    def describe() -> Step:
        queue = queue_state(page.principal, target)
        context = {**_effects(page, queue, wanted), "typed": form, "opened_with": opened_with}
        return Step(
            f"Change the limits of {queue.name}",
            "Change limits" if context["changes"] else "",
            "queues/controls/limits_review.html",
            context,
            {"shown": queue.fingerprint, "limits": wanted},
        )

    def act(record: dict[str, Any], data: dict[str, Any]) -> Done:
        result = set_limits(
            page.principal, target, record["limits"], reason=data["reason"], shown=record["shown"]
        )
        return Done(result.message, result.changed)

    return confirm(page, describe, act, ReasonForm)


def _effects(page: Page, queue: QueueState, wanted: dict[str, Any]) -> dict[str, Any]:
    old = queue.limits.by_field()
    changes = [
        {
            "limit": limit,
            "before": before,
            "after": after,
            "templates": [EFFECT.format(limit.name), EFFECT.format("declared")],
        }
        for limit in LIMITS
        if (before := limit.in_words(old)) != (after := limit.in_words(old | wanted))
    ]
    return {
        "queue": queue,
        "changes": changes,
        "wanted": wanted,
        "leased": queue.counts["running"],
        "timeout": wanted.get("zombie_timeout_seconds") or conf.zombie_timeout(),
        "silence": longest_silence(page.principal, queue.target),
    }
