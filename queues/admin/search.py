"""Searching the audit for the words that its rows show.

A row's sentence is written in Python and stored nowhere, so the database cannot do this.
"""

import time
from collections.abc import Callable, Iterator

from django.db.models import QuerySet
from django.utils.text import smart_split, unescape_string_literal

from queues.audit.sentences import sentence
from queues.models import AuditEntry
from queues.reports.activity import before

BATCH = 1000
FIELDS = ("actor", "entrance", "action", "namespace", "queue", "subject", "reason")


def batches(entries: QuerySet[AuditEntry]) -> Iterator[list[AuditEntry]]:
    """Newest first, by key: a server-side cursor would not survive PgBouncer."""
    rest = entries = entries.order_by("-at", "-id")
    while batch := list(rest[:BATCH]):
        yield batch
        rest = before(entries, batch[-1])


def matcher(query: str) -> Callable[[AuditEntry], bool]:
    """As elsewhere in the admin: every word, in any case, and quotes keep words together."""
    terms = [
        unescape_string_literal(term) if term[0] in "\"'" and term[0] == term[-1] else term
        for term in smart_split(query.casefold())
    ]

    def matches(entry: AuditEntry) -> bool:
        texts = [str(sentence(entry)), *(getattr(entry, name) or "" for name in FIELDS)]
        text = "\n".join(texts).casefold()
        return all(term in text for term in terms)

    return matches


def find(
    entries: QuerySet[AuditEntry], query: str, seconds: float
) -> tuple[list[int], AuditEntry | None]:
    """The ids that match and, if time ran out, the newest entry that was not searched."""
    matches, deadline = matcher(query), time.monotonic() + seconds
    found: list[int] = []
    for number, batch in enumerate(batches(entries)):
        if number and time.monotonic() > deadline:
            return found, batch[0]
        found += [entry.id for entry in batch if matches(entry)]
    return found, None
