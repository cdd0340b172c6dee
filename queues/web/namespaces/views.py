from django.http import HttpResponse

from queues.reports.queues import visible_namespaces
from queues.web.layout import render
from queues.web.namespaces import verdicts
from queues.web.page import Page, page_view


@page_view(anywhere=True)
def namespaces(page: Page) -> HttpResponse:
    visible = visible_namespaces(page.principal)
    found = verdicts.verdicts(page, visible)
    listed = [
        {"namespace": one, "page": page.in_namespace(one.name), **found[one.name]}
        for one in visible
        if one.name in found
    ]
    missing = page.principal.namespaces.difference(page.namespaces)
    context = {
        "listed": listed,
        "troubled": [one["namespace"].name for one in listed if one["needs_attention"]],
        "lag_seconds": len(visible) > verdicts.READ_AT_ONCE and verdicts.KEPT_FOR.seconds,
        "may_add": page.may["manage"] and (missing or not page.principal.namespaces),
    }
    return render(page, "queues/namespaces/list.html", context, section="Namespaces", live=True)
