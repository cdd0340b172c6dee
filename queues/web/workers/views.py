from typing import Any

from django.http import HttpResponse

from queues.controls import workers as controls
from queues.db.targets import Target
from queues.errors import Invalid, NotFound
from queues.models.engines import GATED, in_words
from queues.reports import workers as reports
from queues.reports.queues import queue_state
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.layout import render
from queues.web.outcomes import Done
from queues.web.page import Page, action_view, page_view
from queues.wording.parts import target_name

MOST_LISTED = 500


def _all(page: Page) -> list[reports.WorkerState]:
    return reports.workers(page.principal, Target(page.namespace), page.overview.queues)


@page_view()
def workers(page: Page) -> HttpResponse:
    everyone, text = _all(page), page.request.GET.get("q", "")
    matching = reports.matching(everyone, text)
    context = {
        "overview": page.overview,
        "workers": matching[:MOST_LISTED],
        "unlisted": len(matching[MOST_LISTED:]),
        "live": sum(not one.silent for one in everyone),
        "silent": sum(one.silent for one in everyone),
        "broken": sum(bool(one.fault) for one in everyone),
        "retiring": sum(bool(one.worker.retiring_since) for one in everyone),
        "running": sum(one.running for one in everyone),
        "gated": any(one.engine.gated for one in everyone),
        "text": text,
    }
    return render(page, "queues/workers/page.html", context, section="Workers", live=True)


@action_view()
def forget(page: Page) -> HttpResponse:
    name = page.request.GET.get("worker", "")

    def describe() -> Step:
        if (state := next((one for one in _all(page) if one.worker.name == name), None)) is None:
            raise NotFound(f"There is no worker named {name!r}. It may have left already.")
        context = {"now": page.overview.at, "state": state}
        seen = state.worker.last_seen_at.timestamp()  # It may have come back, and left again.
        verb = "Forget worker" if state.silent else ""
        return Step(f"Forget {name}", verb, "queues/workers/forget.html", context, seen=seen)

    def act(data: dict[str, Any]) -> Done:
        controls.forget_worker(page.principal, page.namespace, name, data["reason"])
        return Done(f"Forgot {name}.")

    return confirm(page, describe, act, ReasonForm, section="Workers")


@action_view()
def forget_engine(page: Page) -> HttpResponse:
    target = Target(page.namespace, page.queue)
    engine = next((one for one in GATED if one == page.request.GET.get("engine")), None)
    if engine is None:
        raise Invalid("engine", f"The engine must be {in_words(GATED, 'or')}.")

    def describe() -> Step:
        queue = queue_state(page.principal, target)
        return Step(
            f"Forget {engine.label} on {target_name(page.queue)}",
            f"Forget {engine.label}" if engine in queue.engines_without_gate else "",
            "queues/workers/forget_engine.html",
            {"engine": engine.label, "connected": engine in queue.engines},
            seen=queue.fingerprint,
        )

    def act(data: dict[str, Any]) -> Done:
        controls.forget_engine(page.principal, target, engine, data["reason"])
        return Done(f"Forgot {engine.label} on {target_name(page.queue)}.")

    return confirm(page, describe, act, ReasonForm, lock=target)
