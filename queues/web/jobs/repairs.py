"""Preview, confirm, watch and stop a repair."""

from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseRedirect

from queues.access import Permission
from queues.controls import previews, repairs
from queues.errors import Invalid
from queues.models import Repair
from queues.repairs.arguments import LONGEST_PAYLOAD
from queues.repairs.batches import permission_for
from queues.reports import repairs as reports
from queues.reports.job_details import job_details
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.jobs import wording
from queues.web.jobs.details import readable
from queues.web.jobs.filters import FilterForm, state_in
from queues.web.layout import render
from queues.web.outcomes import Done
from queues.web.page import Page, action_view, page_view

MOST_QUEUES_LISTED = 5
JSON_BOX = {"class": "json", "spellcheck": "false", "autocapitalize": "off"}


class PayloadForm(ReasonForm):
    field_order = ["arguments"]
    arguments = forms.CharField(
        widget=forms.Textarea(JSON_BOX | {"rows": "10"}),
        help_text="JSON. It replaces the job's arguments, and the old ones are not kept.",
    )


class KeywordsForm(ReasonForm):
    field_order = ["arguments"]
    arguments = forms.CharField(
        label="Keyword arguments to set",
        widget=forms.Textarea(JSON_BOX | {"rows": "3", "placeholder": '{"region": "eu"}'}),
        help_text="A JSON object. Each job keeps its other arguments. "
        "One that was passed by position cannot be replaced here: the job would fail.",
    )


@page_view(Permission.CONTROL, methods=("POST",))
def preview(page: Page) -> HttpResponse:
    try:
        action = Repair.Action(page.request.GET.get("action", ""))
        ticked = [int(text) for text in page.request.POST.getlist("job")]
    except ValueError:
        raise Invalid("action", "The action or a job's id cannot be read.") from None
    if ticked:
        repair = previews.preview_jobs(page.principal, action, page.namespace, ticked)
    else:
        form = FilterForm(page, state_in(page))
        if form.wanted is None:
            raise Invalid("filter", " ".join(str(said[0]) for said in form.errors.values()))
        repair = previews.preview_matching(page.principal, action, form.wanted)
    return HttpResponseRedirect(page.url("queues:confirm_repair", repair.id), status=303)


@action_view()
def confirm_step(page: Page, repair_id: int) -> HttpResponse:
    repair = reports.repair(page.principal, page.namespace, repair_id)
    page.principal.require(permission_for(repair.action), page.namespace)
    editing, purging = repair.action == Repair.Action.EDIT, repair.action == Repair.Action.PURGE
    starts_jobs = not purging and repair.action != Repair.Action.CANCEL

    def describe() -> Step:
        repair.refresh_from_db()
        at, title = page.overview.at, wording.title(repair)
        is_open = repair.status == Repair.Status.PREVIEW and repair.expires_at > at
        affected = [queue for queue in page.overview.queues if queue.name in repair.queues]
        affected.sort(key=lambda queue: -repair.queues[queue.name])
        context = {
            "repair": repair,
            "now": at,
            "queues": [(one, repair.queues[one.name]) for one in affected[:MOST_QUEUES_LISTED]],
            "other_queues": max(0, len(affected) - MOST_QUEUES_LISTED),
        }
        return Step(
            title,
            title if is_open else "",
            "queues/jobs/confirm.html",
            context,
            seen=[(one.fingerprint, bool(one.live_workers)) for one in affected if starts_jobs],
            initial={"arguments": _present_arguments(page, repair)} if editing and is_open else {},
            typed_name=repair.target_name if purging else None,
        )

    def act(data: dict[str, Any]) -> Done:
        typed = page.request.POST.get("typed_name", "")
        result = repairs.confirm(
            page.principal, page.namespace, repair_id, typed_name=typed, **data
        )
        go_to = None
        if result.status == Repair.Status.RUNNING:
            return Done("Confirmed.", go_to=page.url("queues:repair", repair_id))
        if purging and result.job_id:  # Its own page is gone.
            go_to = page.url("queues:jobs", queue=result.queue, state=next(iter(result.states)))
        return Done(wording.outcome(result), changed=result.done > 0, go_to=go_to)

    form = (PayloadForm if repair.job_id else KeywordsForm) if editing else ReasonForm
    return confirm(page, describe, act, form, section="Jobs")


def _present_arguments(page: Page, repair: Repair) -> str:
    if repair.job_id is None:
        return ""
    job = job_details(page.principal, page.namespace, repair.job_id).job
    return readable(job.payload, job.engine) if len(job.payload) <= LONGEST_PAYLOAD else ""


@page_view()
def progress_page(page: Page, repair_id: int) -> HttpResponse:
    repair = reports.repair(page.principal, page.namespace, repair_id)
    context = {"repair": repair, "title": wording.title(repair), "outcome": wording.outcome(repair)}
    return render(page, "queues/jobs/progress.html", context, section="Jobs", live=True)


@page_view(Permission.CONTROL, methods=("POST",))
def stop(page: Page, repair_id: int) -> HttpResponse:
    """One click, like ending your own pause: it only keeps more from happening."""
    repairs.stop(page.principal, page.namespace, repair_id)
    return HttpResponseRedirect(page.url("queues:repair", repair_id), status=303)
