"""The Failures page."""

from django.http import HttpResponse

from queues.filters.jobs import FailuresForm
from queues.models import Repair, State
from queues.reports import failures
from queues.reports.gate_failures import gate_failures
from queues.reports.repairs import running_repairs
from queues.web.jobs.coverage import coverage
from queues.web.jobs.near import near_links
from queues.web.layout import render
from queues.web.page import Page, page_view

# Beyond this many failed jobs, reading them costs too much to repeat every two seconds.
MOST_LIVE = 20_000


@page_view()
def failures_page(page: Page) -> HttpResponse:
    form = FailuresForm(page.namespace, page.request.GET, State.FAILED)
    found = failures.failures(page.principal, form.wanted) if form.wanted else None

    def urls(**group: str) -> dict[str, str]:
        query = {"state": State.FAILED, **form.typed, **group}
        return {
            "jobs": page.url("queues:jobs", **query),
            "retry": page.url("queues:preview_repair", action=Repair.Action.RETRY, **query),
        }

    def older(cut: failures.Cut) -> str:
        query = form.typed | {"queue": cut.queue, "until": cut.back_to.isoformat()}
        return page.url("queues:failures", **query)

    live = found is not None and (found.quick or found.total <= MOST_LIVE)
    context = {
        "form": form,
        "coverage": coverage(page),
        "found": found,
        "gated": form.wanted and gate_failures(page.principal, form.wanted),
        "near": found and not found.groups and near_links(page, form, "queues:failures"),
        "live": live,
        "groups": found
        and [(g, urls(queue=g.queue, task=g.task, error=g.error_type)) for g in found.groups],
        "cuts": found and [(cut, older(cut)) for cut in found.cuts],
        "all": urls(),
        "clear_url": page.url("queues:failures"),
        "repairs": running_repairs(page.principal, page.namespace),
    }
    template, status = "queues/failures/page.html", 200 if found else 400
    return render(page, template, context, section="Failures", live=live, status=status)
