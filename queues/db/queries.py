"""Raw SQL on Django's connection."""

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any

from django.db import (
    DEFAULT_DB_ALIAS,
    connection,
    connections,
    transaction,
)

from queues.db.version import refusing_others

Row = tuple[Any, ...]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# However stale the statistics of the jobs' tables are.
USE_INDEXES = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"


to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def to_array(numbers: Sequence[int]) -> str:
    """As PostgreSQL writes one. The driver would adapt each number by itself, far more slowly."""
    return f"{{{to_json(numbers)[1:-1]}}}"


def rows(sql: str, params: Sequence[Any] | dict[str, Any] = ()) -> list[Row]:
    with refusing_others(), connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, params or None)
        return cursor.fetchall() if cursor.pgresult.nfields else []


def pipelined(sql: str, each: Iterable[Sequence[Any]]) -> list[Row]:
    """Run `sql` with each set of parameters, in one transaction, without waiting in between."""
    with (
        refusing_others(),
        transaction.atomic(),
        connection.wrap_database_errors,
        ExitStack() as cursors,
    ):
        with connection.connection.pipeline():
            sent = []
            for params in each:
                sent.append(cursor := cursors.enter_context(connection.cursor()))
                cursor.execute(sql, params)
        return [row for cursor in sent for row in cursor.fetchall()]


def now() -> datetime:
    """The database's clock, the only one that Deck compares stored times with."""
    moment: datetime = rows("SELECT clock_timestamp()")[0][0]
    return moment
