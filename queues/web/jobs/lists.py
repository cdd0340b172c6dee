"""The Jobs page: one state at a time."""

from django.http import HttpResponse, HttpResponseRedirect

from queues.filters.jobs import FilterForm, position_in, state_in
from queues.models import State
from queues.reports import jobs
from queues.reports.repairs import running_repairs
from queues.web.jobs.buttons import buttons
from queues.web.jobs.coverage import coverage
from queues.web.jobs.near import near_links
from queues.web.layout import render
from queues.web.page import Page, page_view
from queues.wording.figures import Figure

TIME_HEADINGS = {State.SCHEDULED: "Due", State.WAITING: "Due", State.RUNNING: "Started"}


@page_view()
def jobs_page(page: Page) -> HttpResponse:
    counts = jobs.counts(page.principal, page.target)
    if not page.request.GET.get("state"):
        state = jobs.most_urgent(counts)
        # Into the URL, so that a refresh never changes which list this is.
        typed = FilterForm(page.namespace, page.request.GET, state).typed
        return HttpResponseRedirect(page.url("queues:jobs", state=state, **typed))

    state, after = state_in(page.request.GET), position_in(page.request.GET)
    form = FilterForm(page.namespace, page.request.GET, state)
    found = jobs.jobs(page.principal, form.wanted, after) if form.wanted else None

    def url(**changes: object) -> str:
        return page.url("queues:jobs", **{"state": state, **form.typed, **changes})

    whole = found if found and not after and not found.next else None
    stopping = whole is not None and all(job.stop == "cancelled" for job in whole.jobs)
    scope = coverage(page)
    # A tab keeps the filter, so it shows no count that ignores it.
    totals: dict[State, Figure | int] = {}
    if found and found.gave_up and not after and form.wanted and form.wanted.argument:
        totals[state] = Figure(len(found.jobs), known=False)  # A count would repeat the search.
    elif form.narrowed and form.wanted:
        totals[state] = len(whole.jobs) if whole else jobs.count(page.principal, form.wanted)
    elif not form.narrowed and scope.stores_jobs:
        totals = {one: counts[one] for one in State}
    context = {
        "coverage": scope,
        "form": form,
        "state": state,
        "total": counts[state],
        "tabs": [(one, totals.get(one), url(state=one)) for one in State],
        "found": found,
        "near": found and not found.jobs and near_links(page, form, "queues:jobs", state=state),
        "rows": found
        and [
            (
                job,
                url(task=job.task),
                job.group and url(group=job.group),
                found.progress.get(job.id),
            )
            for job in found.jobs
        ],
        "time_heading": TIME_HEADINGS.get(state, "Finished"),
        "buttons": buttons(page, state, stopping=stopping, **form.typed),
        "first_url": after and url(),
        "next_url": found and found.next and url(after=found.next),
        "clear_url": page.url("queues:jobs", state=state),
        "repairs": running_repairs(page.principal, page.namespace),
    }
    return render(
        page,
        "queues/jobs/list.html",
        context,
        section="Jobs",
        # A search that spent its whole budget is not repeated every two seconds.
        live=found is not None and not found.gave_up,
        status=200 if found else 400,
    )
