"""Raw SQL on Django's connection."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.db import (
    DEFAULT_DB_ALIAS,
    connection,
    connections,
    transaction,
)
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader

from queues.db.version import refusing_others

Row = tuple[Any, ...]

TIMESTAMPTZ = psycopg.adapters.types["timestamptz"].oid
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# However stale the statistics of the jobs' tables are.
USE_INDEXES = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"
IN_INDEX_ORDER = f"{USE_INDEXES}; SET LOCAL enable_sort = off; SET LOCAL jit = off;"


to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def to_array(numbers: Sequence[int]) -> str:
    """As PostgreSQL writes one. The driver would adapt each number by itself, far more slowly."""
    return f"{{{to_json(numbers)[1:-1]}}}"


def rows(sql: str, params: Sequence[Any] | dict[str, Any] = ()) -> list[Row]:
    with refusing_others(), connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, params or None)
        return cursor.fetchall() if cursor.pgresult.nfields else []


def rows_sharing_times(sql: str, params: dict[str, Any]) -> list[Row]:
    """`rows`, parsing each distinct time once. Django parses them in Python, which is slow."""
    with refusing_others(), connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        usual = cursor.adapters.get_loader(TIMESTAMPTZ, psycopg.pq.Format.TEXT)
        cursor.adapters.register_loader(TIMESTAMPTZ, _remembering(usual))
        cursor.execute(sql, params)
        found: list[Row] = cursor.fetchall()
        return found


@lru_cache(8)
def _remembering(usual: type[Loader]) -> type[Loader]:
    class Remembering(Loader):
        def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
            super().__init__(oid, context)
            self.parse, self.parsed = usual(oid, context).load, dict[bytes, datetime]()

        def load(self, data: Buffer) -> datetime:
            if (text := bytes(data)) not in self.parsed:
                self.parsed[text] = self.parse(text)
            return self.parsed[text]

    return Remembering


@contextmanager
def private_parameters() -> Iterator[None]:
    """Around each statement that carries a payload, a result or an error.

    Django writes parameters into a statement's text, which PostgreSQL logs if the statement fails
    for any reason. In this block they are sent apart from it, and by default are not logged.
    """
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor != "postgresql":
        raise ImproperlyConfigured(
            f"Deck keeps jobs in PostgreSQL, and the default database is {database.display_name}. "
            "Tests that use it need the immediate or the dummy backend in TASKS."
        )
    database.close_if_health_check_failed()
    database.ensure_connection()
    driver = database.connection
    usual, driver.cursor_factory = driver.cursor_factory, psycopg.Cursor
    try:
        yield
    finally:
        driver.cursor_factory = usual


def private_rows(sql: str, params: Sequence[Any] | dict[str, Any]) -> list[Row]:
    with private_parameters():
        return rows(sql, params)


def pipelined(sql: str, each: Iterable[Sequence[Any]]) -> list[Row]:
    """Run `sql` with each set of private parameters, in one transaction, with no wait between."""
    with (
        refusing_others(),
        transaction.atomic(),
        private_parameters(),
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
