"""The form fields of the declared limits."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict

from queues import durations
from queues.errors import Invalid
from queues.limits import LIMITS, THROTTLES, Breaker, Duration, Limit, Rate
from queues.web.forms import DurationField, Form, ReasonForm


class CountField(forms.CharField):
    """Text, because a number input sends what it cannot read as empty, which means no limit."""

    def to_python(self, value: Any) -> Any:
        if not (text := super().to_python(value)):
            return None
        if not re.fullmatch(r"\d{1,12}|\d{1,3}([, ]\d{3}){1,3}", text):
            raise forms.ValidationError("Type a whole number, or leave it empty.")
        return int(re.sub("[, ]", "", text))


class LimitsForm(Form):
    """Cleans to `limits`: the fields of those that were edited. `initial` is what is stored now.

    A limit that was left alone takes its present value, so a colleague's change is kept and shown.
    """

    limits: Sequence[Limit] = LIMITS

    opened_with = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, limits: Sequence[Limit] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.limits = limits or self.limits
        for limit in self.limits:
            self.fields.update(_fields(limit))
        present = {
            name: str(self.fields[name].prepare_value(self.initial.get(name)) or "")
            for limit in self.limits
            for name in limit.fields
        }
        self.initial = {**self.initial, "opened_with": urlencode(present)}
        typed, opened_with = dict(self.data.items()), QueryDict(self.data.get("opened_with"))
        self.edited = [limit for limit in self.limits if _is_edited(limit, typed, opened_with)]
        for limit in self.limits:
            if limit not in self.edited:
                typed |= {name: present[name] for name in limit.fields}
        self.data = typed | {"opened_with": self.initial["opened_with"]}

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        typed: dict[str, Any] = {}
        for limit in self.edited:
            given = {name: data[name] for name in limit.fields if name in data.keys() & self.data}
            try:
                limit.check(given)
                if isinstance(limit, Breaker) and not self.initial.get(limit.name):
                    # A cool-down alone is refused, and not taken for clearing the breaker.
                    limit.after(dict.fromkeys(limit.fields), {k: v for k, v in given.items() if v})
                if limit.name in given:
                    typed |= limit.after(dict.fromkeys(limit.fields), given)
            except Invalid as error:
                self.add_error(error.field, str(error))
        return {**data, "limits": typed}


class TrialForm(ReasonForm):
    trial = forms.BooleanField(
        required=False, widget=forms.CheckboxInput({"aria-describedby": "id_trial_helptext"})
    )


class ResumeForm(LimitsForm, TrialForm):
    limits = list(THROTTLES)


def bound_fields(form: LimitsForm, limit: Limit) -> list[forms.BoundField]:
    return [form[name] for name in limit.fields]


def _is_edited(limit: Limit, typed: dict[str, str], opened_with: QueryDict) -> bool:
    # With no amount, a rate's period shows its first choice, which nobody chose.
    fields = [limit.name] if isinstance(limit, Rate) and not typed.get(limit.name) else limit.fields
    return any(name in typed and typed[name].strip() != opened_with.get(name) for name in fields)


def _fields(limit: Limit) -> Iterator[tuple[str, forms.Field]]:
    attributes = {"placeholder": limit.default_in_words.capitalize(), "autocomplete": "off"}
    options: dict[str, Any] = {"label": limit.label, "help_text": limit.help, "required": False}
    if isinstance(limit, Duration):
        yield limit.name, DurationField(widget=forms.TextInput(attributes), **options)
    else:
        widget = forms.TextInput({"inputmode": "numeric", **attributes})
        yield limit.name, CountField(widget=widget, **options)
    if isinstance(limit, Rate):
        choices = [(seconds, f"per {unit}") for seconds, unit in durations.RATE_PERIODS.items()]
        period = forms.TypedChoiceField(
            label="Rate period", choices=choices, coerce=int, empty_value=None, required=False
        )
        yield limit.period, period
    if isinstance(limit, Breaker):
        usual = {"placeholder": f"{durations.exact(limit.usual_cool_down)} (default)"}
        cool_down = DurationField(
            label="Cool-down",
            help_text="How long the breaker pauses it at first.",
            required=False,
            widget=forms.TextInput(attributes | usual),
        )
        yield limit.cool_down, cool_down
