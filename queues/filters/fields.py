"""What the filters share."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.utils import timezone

from queues import durations
from queues.db.queries import now
from queues.errors import Invalid
from queues.schedules import parsing

FURTHEST_BACK = 100 * 365 * durations.DAY
DATE_OR_TIME = re.compile(r"\d{4}-|\d{1,2}:")


class Form(forms.Form):
    """Each field is a field on the page and a parameter in the API."""

    def full_clean(self) -> None:
        super().full_clean()
        for name, field in self.fields.items():
            if isinstance(field, MomentField):
                self[name].help_text = field.reading


class MomentField(forms.CharField):
    """A local date, a time today, a date and time, or an age such as `2h`."""

    reading = ""  # How a time was understood, with its zone, for the person who typed it.

    def __init__(self, label: str, example: str, *, whole_day: timedelta) -> None:
        widget = forms.TextInput({"placeholder": example, "autocomplete": "off"})
        super().__init__(label=label, required=False, max_length=60, widget=widget)
        self.whole_day = whole_day

    def clean(self, value: Any) -> datetime | None:
        if not (text := " ".join(super().clean(value).split())):
            return None
        zone = ZoneInfo(timezone.get_current_timezone_name())
        try:
            if text.lower().endswith("ago") or not DATE_OR_TIME.match(text):
                age = durations.parse(text.lower().removesuffix("ago"))
                return now() - timedelta(seconds=min(age, FURTHEST_BACK))
            today = now().astimezone(zone).date()
            moment = self._moment(text, zone, today).astimezone(zone)
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None
        day = "Today at" if moment.date() == today else moment.date()
        self.reading = f"{day} {f'{moment:%H:%M:%S}'.removesuffix(':00')} {zone.key}"
        return moment.astimezone(UTC)

    def _moment(self, text: str, zone: ZoneInfo, today: date) -> datetime:
        if ":" not in text:
            noon = parsing.moment(f"{text} 12:00", zone, "").astimezone(zone)
            return noon.replace(hour=0) + self.whole_day
        return parsing.moment(text, zone, "", today=today)
