from django.http import HttpResponse

from queues.reports.queues import visible_namespaces
from queues.web.layout import render
from queues.web.page import Page, page_view
from queues.web.queues.verdict import verdict_of


@page_view()
def namespaces(page: Page) -> HttpResponse:
    listed = [
        {"namespace": one, "page": (there := page.in_namespace(one.name)), **verdict_of(there)}
        for one in visible_namespaces(page.principal)
    ]
    missing = page.principal.namespaces.difference(page.namespaces)
    context = {
        "listed": listed,
        "troubled": [one["namespace"].name for one in listed if one["needs_attention"]],
        "may_add": page.may["manage"] and (missing or not page.principal.namespaces),
    }
    return render(page, "queues/namespaces/list.html", context, section="Namespaces", live=True)
