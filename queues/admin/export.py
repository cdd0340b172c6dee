"""The audit log as CSV: streamed, and safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.core.exceptions import PermissionDenied
from django.core.handlers.asgi import ASGIRequest
from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse

from queues.access import Permission, principal_for_user, principal_of
from queues.access.principals import reloaded
from queues.admin import search
from queues.audit.entries import timestamp
from queues.audit.sentences import sentence
from queues.models import AuditEntry

TEXT_FIELDS = ("actor", "actor_type", "entrance", "action", "namespace", "queue", "subject")
COLUMNS = ("id", "at", *TEXT_FIELDS, "change", "reason", "before", "after", "task", "group")
# Where a formula could begin. Some locales split cells at a semicolon or a tab, and then the
# quotes around a cell no longer keep its lines together either.
FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])""")


def csv_response(
    request: HttpRequest, entries: QuerySet[AuditEntry], words: str
) -> StreamingHttpResponse:
    chunks = _chunks(request, entries, words)
    # Under ASGI, Django would gather all of a synchronous iterator in memory first.
    content = _asynchronously(chunks) if isinstance(request, ASGIRequest) else chunks
    return StreamingHttpResponse(
        content,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="deck-audit.csv"'},
    )


def _chunks(request: HttpRequest, entries: QuerySet[AuditEntry], words: str) -> Iterator[str]:
    yield "\ufeff" + _lines([COLUMNS])  # Without the mark, Excel guesses the encoding.
    matches = search.matcher(words)
    for batch in search.batches(entries):
        _require_the_same_access(request)
        yield _lines([_row(entry) for entry in batch if matches(entry)])


def _require_the_same_access(request: HttpRequest) -> None:
    """An error breaks the download off. Just ending it would pass a part off as the whole."""
    began, user = principal_of(request), reloaded(request.user.pk)
    now = user and principal_for_user(user, session=request.session)
    if not now or not all(now.may(Permission.INSPECT, name) for name in began.namespaces or [None]):
        raise PermissionDenied("The access that this export needs was removed.")


async def _asynchronously(chunks: Iterator[str]) -> AsyncIterator[str]:
    while (chunk := await sync_to_async(lambda: next(chunks, None))()) is not None:
        yield chunk


def _row(entry: AuditEntry) -> tuple[str, ...]:
    cells = (
        entry.id,
        timestamp(entry.at),
        *(getattr(entry, name) or "" for name in TEXT_FIELDS),
        sentence(entry),
        entry.reason,
        *map(_json, (entry.before, entry.after)),
        entry.task or "",
        entry.group or "",
    )
    return tuple(FORMULA.sub(r"\1'", str(cell)) for cell in cells)


def _json(state: object) -> str:
    """Escaped, a semicolon reads back the same and starts no cell, so FORMULA alters nothing."""
    return "" if state is None else json.dumps(state).replace(";", "\\u003b")


def _lines(rows: list[tuple[str, ...]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
