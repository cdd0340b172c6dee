"""The list of windows, and removing one. Ending one early is a resume like any other."""

from typing import Any

from django.http import HttpResponse

from queues.controls.windows import remove_window
from queues.reports import windows
from queues.web.confirm import Step, confirm
from queues.web.forms import ReasonForm
from queues.web.layout import render
from queues.web.outcomes import Done
from queues.web.page import Page, action_view, page_view


@page_view()
def windows_page(page: Page) -> HttpResponse:
    context = {"windows": windows.windows(page.principal, page.namespace)}
    return render(page, "queues/windows/list.html", context, section="Windows", live=True)


@action_view()
def remove(page: Page, window_id: int) -> HttpResponse:
    def describe() -> Step:
        state = windows.window(page.principal, page.namespace, window_id)
        verb = "" if state.window.removed_at else "Remove window"
        template, seen = "queues/windows/remove.html", [state.current, state.next]
        return Step("Remove this window?", verb, template, {"state": state}, seen=seen)

    def act(data: dict[str, Any]) -> Done:
        removed = remove_window(page.principal, page.namespace, window_id, data["reason"])
        return Done(removed.message)

    return confirm(page, describe, act, ReasonForm, section="Windows")
