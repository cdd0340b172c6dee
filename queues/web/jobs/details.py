"""One job's page, and the search that leads to it."""

import json
from contextlib import suppress

from django.http import HttpResponse, HttpResponseRedirect

from queues import conf, names
from queues.filters.ids import jobs_known_as
from queues.models import Engine, State
from queues.reports.job_details import job_details
from queues.tasks.results import result_id
from queues.web.jobs.buttons import buttons
from queues.web.layout import render
from queues.web.page import Page, page_view

MOST_SHOWN = 100_000
MOST_TRACEBACKS = 20


def readable(text: str, engine: str) -> str:
    """Indented, where Python wrote the JSON and so can rewrite it faithfully. Else as it is."""
    if engine == Engine.DJANGO and len(text) < MOST_SHOWN:
        with suppress(ValueError, RecursionError):
            indented = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
            if len(indented) < MOST_SHOWN and not names.UNSTORABLE.search(indented):
                return indented
    return text


@page_view()
def job_page(page: Page, job_id: int) -> HttpResponse:
    details = job_details(page.principal, page.namespace, job_id)
    job = details.job
    texts = {"Arguments": job.payload, "Result": getattr(job, "result", None)}
    size = sum(len(text or "") for text in texts.values())
    context = {
        "details": details,
        "job": job,
        "stop": details.stop,
        "stop_within": conf.STOP_WITHIN_SECONDS,
        "snoozed": job.state != State.RUNNING and getattr(job, "snoozed_at", None),
        "engine": Engine(job.engine).label,
        "queue": details.queue,
        "buttons": buttons(page, job.state, stopping=getattr(job, "cancel_requested", False)),
        "result_id": details.inspectable and job.nonce and result_id(job.id, job.nonce),
        "texts": [
            (title, readable(text, job.engine)[:MOST_SHOWN], len(text) > MOST_SHOWN and len(text))
            for title, text in texts.items()
            if text
        ],
        "most_shown": MOST_SHOWN,
        "most_tracebacks": MOST_TRACEBACKS,
    }
    return render(page, "queues/jobs/job.html", context, section="Jobs", live=size < MOST_SHOWN)


@page_view()
def find_page(page: Page) -> HttpResponse:
    text = page.request.GET.get("id", "").strip()
    found = jobs_known_as(page.principal, page.namespace, text)
    if len(found) == 1:
        return HttpResponseRedirect(page.url("queues:job", *found))
    context = {"text": text, "found": found}
    status = 404 if text and not found else 200
    return render(page, "queues/jobs/find.html", context, section="Jobs", status=status)
