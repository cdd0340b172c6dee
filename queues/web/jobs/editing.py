"""What an edit asks for, and a sample of what it would do to several jobs."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from django import forms
from django.utils.text import Truncator

from queues import names
from queues.dispatch.payloads import as_utf8
from queues.errors import Invalid
from queues.models import Engine, Repair
from queues.repairs import arguments
from queues.reports import repairs as reports
from queues.reports.job_details import job_details
from queues.web.forms import Form, ReasonForm
from queues.web.jobs.details import readable
from queues.web.page import Page

JSON_BOX = {"class": "json", "spellcheck": "false", "autocapitalize": "off"}
LONGEST_VALUE = 80


class PayloadForm(ReasonForm):
    field_order = ["arguments"]
    arguments = forms.CharField(
        widget=forms.Textarea(JSON_BOX | {"rows": "10"}),
        help_text="JSON. It replaces the job's arguments, and the old ones are not kept.",
    )


class KeywordsForm(Form):
    arguments = forms.CharField(
        label="Keyword arguments to set",
        required=False,
        widget=forms.Textarea(JSON_BOX | {"rows": "3", "placeholder": '{"region": "eu"}'}),
        help_text="A JSON object. Each job keeps its other arguments. "
        "One that was passed by position cannot be replaced here: the job would fail.",
    )
    remove = forms.CharField(
        label="Keyword arguments to remove",
        required=False,
        widget=forms.TextInput(JSON_BOX | {"autocomplete": "off"}),
        help_text="Their names, with commas between them.",
    )

    def clean(self) -> None:
        if not self.errors:
            try:
                typed = self.cleaned_data
                self.edit = arguments.Keywords.read(typed["arguments"], typed["remove"])
            except Invalid as error:
                self.add_error(error.field, str(error))


class Sample(NamedTuple):
    jobs: list[tuple[int, str, str | None]]  # An id, and its call before and after.
    absent: list[str]  # Keywords in the edit that none of them has, so perhaps mistyped.


def sample(page: Page, repair: Repair, edit: arguments.Keywords) -> Sample:
    payloads = reports.first_payloads(page.principal, repair)
    present = {name for payload in payloads.values() for name in json.loads(payload)["kwargs"]}
    jobs = []
    for job_id, payload in payloads.items():
        edited = edit.applied_to(payload)
        jobs.append((job_id, _call(payload), edited and _call(edited)))
    named = [*edit.values, *edit.removed]
    return Sample(jobs, [names.storable(name) for name in named if name not in present])


def _call(payload: str) -> str:
    def short(value: Any) -> str:
        return Truncator(json.dumps(value, ensure_ascii=False)).chars(LONGEST_VALUE)

    call = json.loads(payload)
    keywords = [f"{names.visible(name)}={short(value)}" for name, value in call["kwargs"].items()]
    positional = [short(call["args"])[1:].removesuffix("]")] if call["args"] else []
    return names.storable(f"({', '.join([*positional, *keywords])})")


def present_arguments(page: Page, job_id: int) -> str:
    job = job_details(page.principal, page.namespace, job_id).job
    text: str = job.payload
    if job.engine == Engine.DJANGO:
        with suppress(ValueError, RecursionError):
            text = as_utf8(text).decode()
    return readable(text, job.engine) if len(text) <= arguments.LONGEST_PAYLOAD else ""
