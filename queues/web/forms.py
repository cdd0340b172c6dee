"""The base of Deck's forms, and the fields that several of them share."""

from typing import Any

from django import forms

from queues import durations, names
from queues.errors import Invalid


class Form(forms.Form):
    """Render a field with `{% include "queues/parts/field.html" with field=form.NAME %}`."""


class DurationField(forms.CharField):
    """Whole seconds, or None when left empty."""

    def to_python(self, value: Any) -> Any:
        if not (text := super().to_python(value)):
            return None
        try:
            return durations.parse(text)
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None

    def prepare_value(self, value: Any) -> Any:
        return durations.exact(value) if isinstance(value, int) else value


class ReasonForm(Form):
    # The control checks the length, after it has tidied the line ends.
    reason = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2, "maxlength": names.LONGEST_REASON}),
        help_text="Optional. Kept in the audit log.",
    )
