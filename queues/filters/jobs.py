"""The filter on jobs, read the same way by the lists, the preview of an action and the API."""

import re
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any

from django import forms

from queues import names
from queues.db.targets import Target
from queues.errors import Invalid
from queues.filters.fields import Form, MomentField
from queues.models import State
from queues.repairs import values
from queues.repairs.matching import LATEST, Filter, Position


class NameField(forms.CharField):
    """Trimmed, as stored names are. One that was cut to length may end with a space."""

    def __init__(self, placeholder: str, **attrs: str) -> None:
        widget = forms.TextInput({"placeholder": placeholder, "autocomplete": "off", **attrs})
        super().__init__(required=False, max_length=names.LONGEST_NAME, widget=widget)

    def to_python(self, value: str | None) -> str | None:
        return value if value and len(value) == names.LONGEST_NAME else super().to_python(value)


class FailuresForm(Form):
    queue = forms.CharField(
        required=False,
        strip=False,
        widget=forms.TextInput(
            {"list": "queue-names", "placeholder": "All", "autocomplete": "off"}
        ),
    )
    task = NameField("Name", list="task-names")
    group = NameField("Name")
    error = NameField("Type", list="error-names")
    since = MomentField("From", "2h, or 2030-01-31 22:00", whole_day=timedelta(0))
    until = MomentField("To", "Any time", whole_day=timedelta(days=1))

    def __init__(self, namespace: str, data: Mapping[str, Any], state: State) -> None:
        super().__init__(data)
        self.target, self.state = Target(namespace, data.get("queue") or None), state
        self.wanted: Filter | None = None  # Stays None if a field cannot be read.
        self.full_clean()

    def clean(self) -> None:
        fields = {name: value for name, value in self.cleaned_data.items() if name != "queue"}
        if not self.errors:
            try:
                self.wanted = Filter(self.target, self.state, **fields)
            except Invalid as error:
                self.add_error(error.field, str(error))

    @cached_property
    def typed(self) -> dict[str, Any]:
        """For links that keep the filter."""
        given = {name: self.data.get(name) or "" for name in self.fields}
        return {name: text for name, text in given.items() if text.strip()}

    @property
    def narrowed(self) -> bool:
        """It asks for more than a queue, so the counters do not say how many jobs match."""
        return bool(self.typed.keys() - {"queue"})


class FilterForm(FailuresForm):
    argument = forms.CharField(
        required=False,
        max_length=values.LONGEST,
        widget=forms.TextInput({"placeholder": "4711, or user=ada", "autocomplete": "off"}),
    )
    field_order = ["queue", "task", "group", "error", "argument"]


def state_in(data: Mapping[str, Any]) -> State:
    try:
        return State(data.get("state", "").strip().lower())
    except ValueError:
        raise Invalid("state", f"The state must be one of {', '.join(State.values)}.") from None


def position_in(data: Mapping[str, Any]) -> Position | None:
    if not (text := data.get("after")):
        return None
    if match := re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,18})", text):
        position = Position(int(match[1]), int(match[2]))
        if position <= Position.of(LATEST):
            return position
    raise Invalid("after", "This link to a page of jobs is damaged. Start from the first page.")
