"""The Activity page. Its filters live in the URL."""

from django.http import HttpResponse

from queues.access import Permission
from queues.filters.activity import Filters
from queues.reports import activity
from queues.web.layout import render
from queues.web.page import Page, page_view


@page_view(Permission.INSPECT)
def activity_page(page: Page) -> HttpResponse:
    form, target = Filters(page.request.GET), page.target
    typed = {name: page.request.GET.get(name) for name in ("queue", "actor", "since", "until")}
    found = None
    if form.is_valid():
        filters = {name: value for name, value in form.cleaned_data.items() if name != "queue"}
        found = activity.activity(page.principal, target, **filters)
    later_page = bool(page.request.GET.get("older_than"))
    context = {
        "form": form,
        "found": found,
        "filtered": any(typed.values()),
        "newest_url": later_page and page.url("queues:activity", **typed),
        "older_url": found
        and found.older_than
        and page.url("queues:activity", **typed, older_than=found.older_than),
    }
    return render(
        page,
        "queues/activity/page.html",
        context,
        section="Activity",
        live=bool(found) and not later_page,
        status=200 if found else 400,
    )
