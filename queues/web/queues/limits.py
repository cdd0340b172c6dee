"""Changing limits: a form, then a confirm step that says what each change will do."""

import re
from typing import Any

from django import forms
from django.http import HttpResponse

from queues import conf, durations
from queues.audit.sentences import limits_in_words
from queues.controls import limits as controls
from queues.db.targets import Target
from queues.errors import Conflict, Invalid
from queues.reports.queue_state import Limits, QueueState
from queues.reports.queues import queue_state
from queues.reports.workers import longest_silence
from queues.web.confirm import Done, Step, confirm, way_back
from queues.web.forms import DurationField, Form, ReasonForm
from queues.web.layout import render_dialog
from queues.web.page import Page, action_view

RATE = {"rate_limit", "rate_period_seconds"}


class CountField(forms.CharField):
    """Text, because a number input sends what it cannot read as empty, which means no limit."""

    def __init__(self, label: str, empty: str, help_text: str = "") -> None:
        widget = forms.TextInput(
            {"inputmode": "numeric", "placeholder": empty, "autocomplete": "off"}
        )
        super().__init__(label=label, required=False, help_text=help_text, widget=widget)

    def to_python(self, value: Any) -> Any:
        if not (text := super().to_python(value)):
            return None
        if not re.fullmatch(r"\d{1,12}|\d{1,3}([, ]\d{3}){1,3}", text):
            raise forms.ValidationError("Type a whole number, or leave it empty.")
        return int(re.sub("[, ]", "", text))


class PaceForm(Form):
    """Cleans to `limits`: those of its fields that were submitted."""

    max_workers = CountField("Max workers", "No cap", "Jobs at once, across all workers.")
    rate_limit = CountField("Rate limit", "None", "Starts, evenly spaced.")
    rate_period_seconds = forms.TypedChoiceField(
        label="Rate period",
        choices=[(seconds, f"per {unit}") for seconds, unit in durations.RATE_PERIODS.items()],
        coerce=int,
        empty_value=None,
        required=False,
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        given: Any = {name: data[name] for name in data if name in self.data and name != "reason"}
        if "rate_limit" in given and given["rate_limit"] is None:
            given["rate_period_seconds"] = None
        for name, value in given.items():
            alone: Any = {name: value}
            try:
                controls.check(alone)
            except Invalid as error:
                self.add_error(name, str(error))
        if given.get("rate_limit") and not given.get("rate_period_seconds"):
            self.add_error("rate_period_seconds", "Choose per second, minute or hour.")
        return {**data, "limits": given}


class LimitsForm(PaceForm):
    zombie_timeout_seconds = DurationField(
        label="Zombie timeout",
        required=False,
        help_text="How long a running job's worker may be silent.",
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    max_attempts = CountField("Max attempts", "1 (default)", "Unless the task sets its own.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        default = f"{durations.exact(conf.zombie_timeout())} (default)"
        self.fields["zombie_timeout_seconds"].widget.attrs["placeholder"] = default


def initial_values(stored: Limits) -> dict[str, Any]:
    return {**stored.limits(), "rate_period_seconds": stored.rate_period_seconds or 1}


@action_view()
def limits(page: Page) -> HttpResponse:
    post, target = page.request.POST, Target(page.namespace, page.queue)
    queue = queue_state(page.principal, target)
    if not queue.offers_limits:
        raise Conflict("Another engine holds this queue's jobs. A gate can only pause and resume.")

    form = LimitsForm(post) if post else LimitsForm(initial=initial_values(queue.limits))
    if form.is_valid():
        return _confirm(page, target, post.get("opened_with", ""), form)
    context = {
        "title": f"Limits of {queue.name}",
        "form": form,
        "queue": queue,
        "opened_with": post.get("opened_with", _pack(queue.limits)),
        "back": way_back(page),
    }
    status = 400 if form.is_bound else 200
    return render_dialog(page, "queues/controls/limits.html", context, status=status)


def _pack(stored: Limits) -> str:
    return " ".join(f"{name}={value}" for name, value in stored.limits().items())


def _confirm(page: Page, target: Target, opened_with: str, form: LimitsForm) -> HttpResponse:
    # Only what the operator edited, so that a colleague's change to another field is kept.
    typed = form.cleaned_data["limits"]
    edited = {name for name, value in typed.items() if f"{name}={value}" not in opened_with.split()}
    if edited & RATE:
        edited |= RATE & typed.keys()
    wanted = {name: typed[name] for name in edited}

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
        result = controls.set_limits(
            page.principal, target, record["limits"], reason=data["reason"], shown=record["shown"]
        )
        if not result.changed:
            return Done("The limits were already as you asked.", changed=False)
        return Done(f"Changed the limits of {target.queue}.")

    return confirm(page, describe, act, ReasonForm)


def _effects(page: Page, queue: QueueState, wanted: dict[str, Any]) -> dict[str, Any]:
    old = queue.limits.limits()
    before, after = limits_in_words(old), limits_in_words(old | wanted)
    timeout = wanted.get("zombie_timeout_seconds") or conf.zombie_timeout()
    silence = longest_silence(page.principal, queue.target)
    return {
        "queue": queue,
        "changes": [
            (name, before[name], new) for name, new in after.items() if new != before[name]
        ],
        "edited": [name for name in wanted if wanted[name] != old[name]],
        "wanted": wanted,
        "leased": queue.counts["running"],
        "timeout": timeout,
        "silence": silence,
    }
