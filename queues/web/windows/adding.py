"""Adding a window: the form, then a confirm step that previews its occurrences."""

from datetime import timedelta
from typing import Any
from urllib.parse import quote, unquote

from django import forms
from django.http import HttpResponse
from django.utils import timezone

from queues.controls.windows import add_window, check_ahead
from queues.db.targets import Target
from queues.errors import Invalid
from queues.schedules import parsing
from queues.schedules.preview import preview
from queues.schedules.schedule import Occurrence, Schedule
from queues.web.confirm import Step, confirm
from queues.web.forms import Form, ReasonForm
from queues.web.layout import render_dialog
from queues.web.outcomes import Done, back_url
from queues.web.page import Page, action_view
from queues.wording.parts import target_name

ALL_QUEUES = "*"  # No quoted name looks like this.
FIELD_OF = {"until": "end", "duration": "end"}


def _text(label: str, help_text: str, **attributes: str) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", "spellcheck": "false", **attributes})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


class WindowForm(Form):
    # Names are quoted, since a browser would tidy the line ends in one.
    target = forms.ChoiceField(label="Queue", error_messages={"required": "Choose a queue."})
    repeats = forms.ChoiceField(choices=[("once", "Once"), ("cron", "On a schedule")])
    start = _text("Starts", "A date and a 24-hour time.")
    cron = _text(
        "Cron schedule",
        "Minute, hour, day, month, weekday. 0 22 * * SAT is Saturdays at 22:00.",
        placeholder="0 22 * * *",
    )
    end = _text("Ends", "A time such as 04:00, or a length such as 90m.")
    time_zone = _text("Time zone", "Such as Europe/Berlin.", list="time-zones")

    def __init__(self, page: Page, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.page = page
        known = {queue.name for queue in page.overview.queues} | {page.target.queue}
        self.fields["target"].choices = [  # type: ignore[attr-defined]
            ("", "Choose…"),
            (ALL_QUEUES, f"All queues in {page.namespace}"),
            *((quote(name), target_name(name)) for name in sorted(filter(None, known))),
        ]

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if self.errors:
            return data
        opening = "cron" if data["repeats"] == "cron" else "start"
        try:
            for name in (opening, "end"):
                if not data[name]:
                    raise Invalid(name, "Fill this in.")
            closing = "until" if ":" in data["end"] else "duration"
            typed = {opening: data[opening], closing: data["end"]}
            data["schedule"] = parsing.parse(time_zone=data["time_zone"], **typed)
            check_ahead(data["schedule"], self.page.overview.at)
        except Invalid as error:
            self.add_error(FIELD_OF.get(error.field, error.field), str(error))
        return data


@action_view()
def add(page: Page) -> HttpResponse:
    post = page.request.POST
    form = WindowForm(page, post) if post else WindowForm(page, initial=_initial(page))
    if "change" in post or not form.is_valid():
        context = {
            "title": "Add a maintenance window",
            "form": form,
            "back": back_url(page),
            "time_zones": parsing.time_zones().values(),
        }
        status = 400 if form.errors else 200
        template = "queues/windows/form.html"
        return render_dialog(page, template, context, section="Windows", status=status)

    schedule, chosen = form.cleaned_data["schedule"], form.cleaned_data["target"]
    target = Target(page.namespace, None if chosen == ALL_QUEUES else unquote(chosen))

    def describe() -> Step:
        coming, queues = preview(schedule, page.holds.at), page.overview.queues
        covered = [queue for queue in queues if target.queue in (None, queue.name)]
        gated = sorted({engine for queue in covered for engine in queue.gated_engines})
        context = {
            "typed": form,
            "target": target,
            "schedule": schedule,
            "preview": coming,
            "occurrences": [_row(schedule, one) for one in coming.occurrences],
            "gated": gated,
        }
        verb = "Add window and pause now" if coming.open_now else "Add window"
        title, seen = f"Add a window on {target_name(target.queue)}?", [target, schedule, gated]
        return Step(title, verb, "queues/windows/add.html", context, seen=seen)

    def act(data: dict[str, Any]) -> Done:
        added = add_window(page.principal, target, schedule, data["reason"])
        return Done(added.message, added.created)

    return confirm(page, describe, act, ReasonForm, section="Windows")


def _initial(page: Page) -> dict[str, str]:
    soon = page.overview.at.astimezone(timezone.get_current_timezone()) + timedelta(hours=1)
    return {
        "target": quote(page.target.queue or ""),
        "repeats": "once",
        "start": f"{soon:%Y-%m-%d %H}:00",
        "time_zone": timezone.get_current_timezone_name(),
    }


def _row(schedule: Schedule, one: Occurrence) -> dict[str, Any]:
    opens, closes = (moment.astimezone(schedule.zone) for moment in (one.opens, one.closes))
    return {
        "opens": f"{opens:%a %Y-%m-%d %H:%M}",
        "closes": f"{closes:%H:%M}" if closes.date() == opens.date() else f"{closes:%a %d %H:%M}",
        "seconds": one.seconds,
        "note": one.note,
    }
