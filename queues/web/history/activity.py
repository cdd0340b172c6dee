"""The Activity page. Its filters live in the URL."""

from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.http import HttpResponse
from django.utils import timezone

from queues import durations, names
from queues.access import Permission
from queues.controls import schedules
from queues.dispatch.database import now
from queues.errors import Invalid
from queues.reports import activity
from queues.web.forms import Form
from queues.web.frame import render
from queues.web.page import Page, page_view

FURTHEST_BACK = 100 * 365 * durations.DAY


class MomentField(forms.CharField):
    """A local date, a date and time, or an age such as `2h`."""

    def __init__(self, label: str, example: str, *, whole_day: timedelta) -> None:
        widget = forms.TextInput({"placeholder": example, "autocomplete": "off"})
        super().__init__(label=label, required=False, max_length=60, widget=widget)
        self.whole_day = whole_day

    def clean(self, value: Any) -> datetime | None:
        if not (text := " ".join(super().clean(value).split())):
            return None
        zone = ZoneInfo(timezone.get_current_timezone_name())
        try:
            if not text[:4].isdecimal() or text[4:5] != "-":
                age = durations.parse(text.lower().removesuffix("ago"))
                return now() - timedelta(seconds=min(age, FURTHEST_BACK))
            if ":" in text:
                return schedules.moment(text.upper().removesuffix(f" {zone.key}"), zone, "")
            noon = schedules.moment(f"{text} 12:00", zone, "").astimezone(zone)
            return noon.replace(hour=0) + self.whole_day
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


class Filters(Form):
    queue = forms.CharField(
        required=False,
        strip=False,
        widget=forms.TextInput({"list": "queue-names", "data-filter": "", "autocomplete": "off"}),
    )
    actor = forms.CharField(
        required=False,
        max_length=names.LONGEST_NAME,
        widget=forms.TextInput({"placeholder": "User or token", "autocomplete": "off"}),
    )
    since = MomentField("From", "2h, or 2030-01-31 22:00", whole_day=timedelta(0))
    until = MomentField("To", "Now", whole_day=timedelta(days=1))
    older_than = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)


@page_view(Permission.INSPECT)
def activity_page(page: Page) -> HttpResponse:
    form, target = Filters(page.request.GET), page.target
    typed = {name: page.request.GET.get(name) for name in ("queue", "actor", "since", "until")}
    found = None
    if form.is_valid():
        filters = {name: value for name, value in form.cleaned_data.items() if name != "queue"}
        found = activity.activity(page.principal, target, **filters)
    later_page = bool(page.request.GET.get("older_than"))
    context = {
        "form": form,
        "found": found,
        "filtered": any(typed.values()),
        "newest_url": later_page and page.url("queues:activity", **typed),
        "older_url": found
        and found.older_than
        and page.url("queues:activity", **typed, older_than=found.older_than),
    }
    return render(
        page,
        "queues/history/activity.html",
        context,
        section="Activity",
        live=bool(found) and not later_page,
        status=200 if found else 400,
    )
