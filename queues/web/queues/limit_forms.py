"""The form fields of the declared limits."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from django import forms

from queues import durations
from queues.errors import Invalid
from queues.limits import LIMITS, Duration, Limit, Rate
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
    """Cleans to `limits`: those of their fields that were submitted."""

    limits: Sequence[Limit] = LIMITS

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for limit in self.limits:
            self.fields.update(_fields(limit))

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        typed: dict[str, Any] = {}
        for limit in self.limits:
            given = {name: data[name] for name in limit.fields if name in data.keys() & self.data}
            try:
                limit.check(given)
                if limit.name in given:
                    typed |= limit.after(dict.fromkeys(limit.fields), given)
            except Invalid as error:
                self.add_error(error.field, str(error))
        return {**data, "limits": typed}


class ResumeForm(LimitsForm, ReasonForm):
    limits = [limit for limit in LIMITS if limit.throttles]


def bound_fields(form: LimitsForm, limit: Limit) -> list[forms.BoundField]:
    return [form[name] for name in limit.fields]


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
