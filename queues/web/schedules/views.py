from collections.abc import Callable
from typing import Any

from django.http import HttpResponse

from queues import names
from queues.access import Principal
from queues.controls import schedules as controls
from queues.reports import schedules as reports
from queues.reports.schedules import ScheduleState
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.layout import render
from queues.web.outcomes import Done
from queues.web.page import Page, action_view, page_view


@page_view()
def schedules_page(page: Page) -> HttpResponse:
    context = {"schedules": reports.schedules(page.principal, page.namespace)}
    return render(page, "queues/schedules/list.html", context, section="Schedules", live=True)


@action_view()
def run_now(page: Page) -> HttpResponse:
    # Two people who press it together want one job, even if the first has started by then.
    return _confirm(
        page,
        "Run now",
        "Run {} now?",
        controls.run_now,
        applies=lambda s: not s.unstarted,
        also_seen=lambda s: s.schedule.job_ids[-1:],
    )


@action_view()
def switch_off(page: Page) -> HttpResponse:
    return _confirm(page, "Switch off", "Switch off {}?", controls.switch_off, lambda s: not s.off)


@action_view()
def switch_on(page: Page) -> HttpResponse:
    return _confirm(page, "Switch on", "Switch on {}?", controls.switch_on, lambda s: s.off)


def _confirm(
    page: Page,
    verb: str,
    title: str,
    control: Callable[[Principal, str, str, str], controls.Result],
    applies: Callable[[ScheduleState], bool],
    also_seen: Callable[[ScheduleState], list[int]] = lambda _: [],
) -> HttpResponse:
    task = page.request.GET.get("task", "")

    def describe() -> Step:
        state = reports.schedule(page.principal, page.namespace, task)
        off_at = state.schedule.off_at and state.schedule.off_at.timestamp()
        return Step(
            title.format(names.visible(state.task)),
            verb if applies(state) else "",
            f"queues/schedules/{control.__name__}.html",
            {"state": state, "now": state.at},
            seen=[
                state.schedule.declaration_id,
                off_at,
                state.dormant,
                state.held,
                *also_seen(state),
            ],
        )

    def act(data: dict[str, Any]) -> Done:
        result = control(page.principal, page.namespace, task, data["reason"])
        return Done(result.message, result.changed)

    return confirm(page, describe, act, ReasonForm, section="Schedules")
