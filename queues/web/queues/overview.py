from django.http import HttpResponse
from django.utils.text import capfirst

from queues import names
from queues.db.targets import Target
from queues.dispatch.holds import with_key
from queues.reports.findings import Finding
from queues.reports.names import near_matches
from queues.reports.narrow import narrow_in_words
from queues.reports.queue_state import QueueState
from queues.reports.recent import NO_ACTIVITY, recent
from queues.reports.schedules import overdue_in_words
from queues.reports.verdict import findings, verdict
from queues.reports.webhook import given_up
from queues.web.layout import render
from queues.web.page import Page, page_view
from queues.web.queues.rows import Rows
from queues.wording.figures import total

MOST_NARROW = 5


@page_view()
def overview(page: Page) -> HttpResponse:
    read = page.overview
    lately = recent(page.principal, Target(page.namespace), read.at)
    found = {
        queue.name: findings(queue, lately.get(queue.name, NO_ACTIVITY)) for queue in read.queues
    }

    text = page.request.GET.get("q", "")
    only = next((one for one in Finding if one == page.request.GET.get("only")), None)
    wanted = text.strip().casefold()
    listed: list[QueueState] = []
    folded: list[QueueState] = []
    for queue in read.queues:
        if wanted in queue.name.casefold() and (not only or only in found[queue.name]):
            idle = not (queue.limits.active or queue.has_known_work or queue.troubles)
            (folded if idle and not wanted and not only else listed).append(queue)

    clauses, rows = verdict(found), Rows(page, found, lately)
    all_paused = bool(read.namespace_holds)
    overdue = overdue_in_words(page.principal, page.namespace)
    narrow = "" if all_paused else narrow_in_words(page.narrow.values(), read.queues)
    context = {
        "overview": read,
        "given_up": given_up(page.principal, page.namespace, read.at),
        "all_paused": all_paused,
        "default_pause": with_key(read.holds, None, names.DEFAULT_KEY),
        "clauses": [c for c in clauses if not (all_paused and c.finding == Finding.PAUSED)],
        "overdue": overdue if all_paused else capfirst(overdue),
        "all_stopped": all_paused and read.stopped,
        "waiting": total([queue.waiting for queue in read.queues]),
        "running": total([queue.running for queue in read.queues]),
        "workers": len({w.name for queue in read.queues for w in queue.live_workers}),
        "narrow_clause": narrow if overdue or clauses else capfirst(narrow),
        "narrow": list(page.narrow.values())[:MOST_NARROW],
        "text": text,
        "near": wanted and not (listed or only) and near_matches(text, read.queues),
        "only": only,
        "rows": rows.of(listed),
        "inactive": rows.of(folded),
        "folded": len(folded),
    }
    return render(page, "queues/overview/page.html", context, live=True)
