"""Preview, confirm, watch and stop a repair."""

from typing import Any

from django.http import HttpResponse, HttpResponseRedirect

from queues.access import Permission
from queues.controls import previews, repairs
from queues.errors import Invalid
from queues.filters.jobs import FilterForm, state_in
from queues.models import Repair
from queues.repairs.batches import permission_for
from queues.reports import repairs as reports
from queues.reports.repair_effects import depends_on, effects
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.jobs.editing import KeywordsForm, PayloadForm, present_arguments, sample
from queues.web.layout import render, render_dialog
from queues.web.outcomes import Done, back_url
from queues.web.page import Page, action_view, page_view
from queues.wording import repairs as wording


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
        form = FilterForm(page.namespace, page.request.GET, state_in(page.request.GET))
        if form.wanted is None:
            raise Invalid("filter", " ".join(str(said[0]) for said in form.errors.values()))
        repair = previews.preview_matching(page.principal, action, form.wanted)
    return HttpResponseRedirect(page.url("queues:confirm_repair", repair.id), status=303)


@action_view()
def confirm_step(page: Page, repair_id: int) -> HttpResponse:
    repair = reports.repair(page.principal, page.namespace, repair_id)
    page.principal.require(permission_for(repair.action), page.namespace)
    editing, purging = repair.action == Repair.Action.EDIT, repair.action == Repair.Action.PURGE

    keywords, post = None, page.request.POST
    if editing and not repair.job_id and (post or repair.is_open(page.holds.at)):
        keywords = KeywordsForm(post or None)
        if "change" in post or not keywords.is_valid():
            asked = {"title": wording.title(repair), "repair": repair, "back": back_url(page)}
            template, status = "queues/jobs/keywords.html", 400 if keywords.errors else 200
            return render_dialog(
                page, template, asked | {"form": keywords}, section="Jobs", status=status
            )

    def describe() -> Step:
        repair.refresh_from_db()
        title, is_open = wording.title(repair), repair.is_open(page.holds.at)
        read = page.overview_with(repair.queues)
        queues = read.queues
        context = {
            "repair": repair,
            "now": read.at,
            # Left for the template to call, so that confirming does not read every job again.
            "effects": lambda: effects(page.principal, repair, queues),
            "typed": keywords,
            "sample": keywords and is_open and sample(page, repair, keywords.edit),
        }
        initial = {}
        if editing and is_open and repair.job_id:
            initial["arguments"] = present_arguments(page, repair.job_id)
        return Step(
            title,
            title if is_open else "",
            "queues/jobs/confirm.html",
            context,
            seen=[depends_on(repair, queues), keywords and keywords.edit.dump()],
            initial=initial,
            typed_name=repair.target_name if purging else None,
        )

    def act(data: dict[str, Any]) -> Done:
        given = data | (keywords.cleaned_data if keywords else {})
        typed = post.get("typed_name", "")
        result = repairs.confirm(
            page.principal, page.namespace, repair_id, typed_name=typed, **given
        )
        go_to = None
        if result.status == Repair.Status.RUNNING:
            return Done("Confirmed.", go_to=page.url("queues:repair", repair_id))
        if purging and result.job_id:  # Its own page is gone.
            go_to = page.url("queues:jobs", queue=result.queue, state=next(iter(result.states)))
        return Done(wording.outcome(result), changed=result.done > 0, go_to=go_to)

    form = PayloadForm if editing and repair.job_id else ReasonForm
    return confirm(page, describe, act, form, section="Jobs")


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
