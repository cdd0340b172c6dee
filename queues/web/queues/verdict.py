"""A namespace's verdict, the same on its overview and in the list of namespaces."""

from typing import Any

from django.utils.text import capfirst

from queues.reports.culprits import verdict_with_tasks
from queues.reports.findings import Finding
from queues.reports.narrow import narrow_in_words
from queues.reports.schedules import overdue_in_words
from queues.web.page import Page
from queues.wording.figures import total


def verdict_of(page: Page) -> dict[str, Any]:
    """For `overview/verdict.html`, with the namespace's totals."""
    read, all_paused = page.overview, bool(page.overview.namespace_holds)
    clauses = verdict_with_tasks(page.principal, read, page.findings, page.narrow)
    overdue = overdue_in_words(page.principal, page.namespace)
    narrow = "" if all_paused else narrow_in_words(page.narrow.values(), read.queues)
    return {
        "needs_attention": bool(all_paused or overdue or clauses or narrow),
        "all_paused": all_paused,
        "all_stopped": all_paused and read.stopped,
        "overdue": overdue if all_paused else capfirst(overdue),
        "clauses": [c for c in clauses if not (all_paused and c.finding == Finding.PAUSED)],
        "narrow_clause": narrow if overdue or clauses else capfirst(narrow),
        "queues": len(read.queues),
        "waiting": total([queue.waiting for queue in read.queues]),
        "running": total([queue.running for queue in read.queues]),
    }
