from typing import Any

from django.http import HttpResponse

from queues import names
from queues.dispatch.holds import with_key
from queues.reports.names import near_matches
from queues.reports.webhook import given_up
from queues.web.layout import render
from queues.web.page import Page, page_view
from queues.web.queues.listing import BY_NAME, PAGE_SIZE, Choice, Listing, listing
from queues.web.queues.rows import Rows
from queues.web.queues.verdict import verdict_of

MOST_NARROW = 5
# Each column's name in `?sort=`, its heading and its class.
HEADINGS = (
    (BY_NAME, "Queue", "queue"),
    ("state", "State", ""),
    ("", "Finished, 15 min", "trend"),
    ("waiting", "Waiting", "num"),
    ("oldest", "Oldest wait", "num"),
    ("running", "Running", "num"),
    ("failed", "Failed", "num"),
    ("workers", "Workers", "num"),
)


@page_view()
def overview(page: Page) -> HttpResponse:
    read, choice = page.overview, Choice.of(page)
    listed = listing(page, choice, read.queues, page.findings)
    rows = Rows(page, page.findings, page.recent)
    context = {
        "overview": read,
        "verdict": verdict_of(page),
        "given_up": given_up(page.principal, page.namespace, read.at),
        "default_pause": with_key(read.holds, None, names.DEFAULT_KEY),
        "workers": len({w.name for queue in read.queues for w in queue.live_workers}),
        "narrow": list(page.narrow.values())[:MOST_NARROW],
        "choice": choice,
        "listing": listed,
        "near": choice.q.strip()
        and not (listed.shown or choice.only)
        and near_matches(choice.q, read.queues),
        "rows": rows.of(listed.shown, listed.unmatched),
        "inactive": rows.of(folded := listed.folded[:PAGE_SIZE], {one.name for one in folded}),
        "more_inactive": len(listed.folded) - len(folded),
        **_controls(page, choice, listed),
    }
    return render(page, "queues/overview/page.html", context, live=True)


def _controls(page: Page, choice: Choice, listed: Listing) -> dict[str, Any]:
    sort = choice.sort or BY_NAME
    columns, orders = [], []
    for name, label, css in HEADINGS:
        column = {"label": label, "css": css}
        if name:
            column["url"] = choice.url(page, sort=f"-{name}" if sort == name else name)
            orders.append(("" if name == BY_NAME else name, f"By {label.lower()}"))
        if name == sort.removeprefix("-"):
            column["order"] = "ascending" if (sort == name) == (name == BY_NAME) else "descending"
            if sort != name:
                orders.append((sort, f"By {label.lower()}, reversed"))
        columns.append(column)
    return {
        "columns": columns,
        "orders": orders,
        "pause_url": choice.url(page, "queues:pause_several"),
        "resume_url": choice.url(page, "queues:resume_several"),
        "previous": listed.number > 1 and choice.url(page, page=listed.number - 1),
        "next": listed.number < listed.pages and choice.url(page, page=listed.number + 1),
    }
