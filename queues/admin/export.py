"""The audit log as CSV: streamed, and safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse

from queues.audit.entries import timestamp
from queues.audit.sentences import sentence
from queues.models import AuditEntry
from queues.reports.activity import before

BATCH = 1000
TEXT_FIELDS = ("actor", "actor_type", "entrance", "action", "namespace", "queue", "subject")
COLUMNS = ("id", "at", *TEXT_FIELDS, "change", "reason", "before", "after")
# Where a formula could begin. Some locales split cells at a semicolon or a tab, and then the
# quotes around a cell no longer keep its lines together either.
FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])""")


def csv_response(request: HttpRequest, entries: QuerySet[AuditEntry]) -> StreamingHttpResponse:
    chunks = _chunks(entries)
    # Under ASGI, Django would gather all of a synchronous iterator in memory first.
    content = _asynchronously(chunks) if isinstance(request, ASGIRequest) else chunks
    return StreamingHttpResponse(
        content,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="deck-audit.csv"'},
    )


def _chunks(entries: QuerySet[AuditEntry]) -> Iterator[str]:
    """Newest first, by key: a server-side cursor would not survive PgBouncer."""
    yield "\ufeff" + _lines([COLUMNS])  # Without the mark, Excel guesses the encoding.
    rest = entries = entries.order_by("-at", "-id")
    while batch := list(rest[:BATCH]):
        yield _lines([_row(entry) for entry in batch])
        rest = before(entries, batch[-1])


async def _asynchronously(chunks: Iterator[str]) -> AsyncIterator[str]:
    while chunk := await sync_to_async(lambda: next(chunks, ""))():
        yield chunk


def _row(entry: AuditEntry) -> tuple[str, ...]:
    cells = (
        entry.id,
        timestamp(entry.at),
        *(getattr(entry, name) or "" for name in TEXT_FIELDS),
        sentence(entry),
        entry.reason,
        *("" if state is None else json.dumps(state) for state in (entry.before, entry.after)),
    )
    return tuple(FORMULA.sub(r"\1'", str(cell)) for cell in cells)


def _lines(rows: list[tuple[str, ...]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
