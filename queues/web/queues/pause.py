"""Pausing a queue, task, group or whole namespace, and moving your own deadline."""

from typing import Any

from django import forms
from django.http import HttpResponse

from queues import conf, durations, names
from queues.access import Permission
from queues.controls import pauses
from queues.db.targets import Target
from queues.dispatch import gates
from queues.dispatch.holds import with_key
from queues.errors import Changed
from queues.web.confirm import Step, confirm
from queues.web.forms import DurationField, ReasonForm
from queues.web.layout import render_dialog
from queues.web.outcomes import Done, back_url, done, once
from queues.web.page import Page, action_view, page_view
from queues.web.queues import narrow
from queues.web.queues.holds import own_timed_pause, read_for_step
from queues.wording.parts import target_name

OPEN, OTHER = "open", "other"


class PauseForm(ReasonForm):
    preset = forms.ChoiceField(initial=OPEN, required=False, widget=forms.RadioSelect)
    duration = DurationField(
        label="Another duration",
        required=False,
        widget=forms.TextInput({"placeholder": "Such as 90s, 2h or 3d", "autocomplete": "off"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        presets = [(str(seconds), durations.exact(seconds)) for seconds in conf.pause_durations()]
        self.fields["preset"].choices = [(OPEN, "Until resumed"), *presets, (OTHER, "Other")]  # type: ignore[attr-defined]
        self.fields[
            "reason"
        ].help_text = "Optional. Shown on every page, and kept in the audit log."

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if self.errors:
            return data
        if data["preset"].isdecimal():
            if data["duration"] not in (None, int(data["preset"])):
                self.add_error("duration", "Choose a duration or type one, not both.")
            else:
                data["duration"] = int(data["preset"])
        elif data["preset"] == OTHER and data["duration"] is None:
            self.add_error("duration", "Type a duration, such as 90s, 2h or 3d.")
        return data


@action_view()
def pause(page: Page) -> HttpResponse:
    target = page.controlled
    return _pause(page, target if target.is_narrow else Target(page.namespace, page.queue))


@action_view()
def pause_all(page: Page) -> HttpResponse:
    """It has its own URL, so that a missing queue name can never mean every queue."""
    return _pause(page, Target(page.namespace))


@page_view(Permission.CONTROL)
def pause_by_name(page: Page) -> HttpResponse:
    context = {"title": "Pause a queue by name", "back": back_url(page)}
    return render_dialog(page, "queues/controls/pause_by_name.html", context)


@page_view(Permission.CONTROL, methods=("POST",))
def move_deadline(page: Page) -> HttpResponse:
    """One click, for your own timed pause as it was displayed."""
    seconds = durations.parse(page.request.POST.get("duration", ""))

    def act() -> Done:
        hold = own_timed_pause(page)
        result = pauses.pause(
            page.principal, hold.target, seconds=seconds, key=hold.key or "", version=hold.version
        )
        return Done(result.message, result.changed)

    try:
        return done(page, once(page, act))
    except Changed:
        return done(page, Done("That pause has ended or changed, so it was not moved.", False))


def _pause(page: Page, target: Target) -> HttpResponse:
    def describe() -> Step:
        if target.is_narrow:
            return narrow.pause_step(page, target)
        read, queues = read_for_step(page, target)
        holds = read.queues[0].holds if target.queue else read.namespace_holds
        current, name = with_key(holds, target.queue, names.DEFAULT_KEY), target_name(target.queue)
        title = f"Pause {name}"
        verb = "Pause queue" if target.queue else "Pause all queues"
        if current and current.deadline:
            title, verb = f"Change the pause on {name}", "Change the pause"
        elif current:
            title, verb = f"Already paused: {name}", ""
        gated = gates.engines(target)
        context = {
            "stopped": lambda: all(each.stopped for each in queues()),
            "queue": read.queues[0] if target.queue else None,
            "queues": lambda: len(queues()),
            "running": lambda: sum(queue.running for queue in queues()),
            "waiting": lambda: sum(queue.waiting for queue in queues()),
            "gated": gated,
            "without_gate": lambda: {e for queue in queues() for e in queue.engines_without_gate},
            "current": current,
            "others": [hold for hold in holds if hold is not current],
        }
        shown = read.queues[0].fingerprint if target.queue else read.fingerprint
        return Step(title, verb, "queues/controls/pause.html", context, seen=[shown, sorted(gated)])

    def act(data: dict[str, Any]) -> Done:
        result = pauses.pause(
            page.principal, target, seconds=data["duration"], reason=data["reason"]
        )
        return Done(result.message, result.changed)

    return confirm(page, describe, act, PauseForm, lock=target)
