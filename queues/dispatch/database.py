"""The two kinds of transaction that Deck uses, on Django's connection."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import Any, cast

import psycopg
from django.db import (
    DEFAULT_DB_ALIAS,
    InternalError,
    OperationalError,
    connection,
    connections,
    transaction,
)

from queues.conf import CONNECTION_DEFAULTS
from queues.errors import Busy

Row = tuple[Any, ...]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LARGEST_KEPT = 64 * 1024

# Django's isolation option does not cover autocommit, and the server's default may be stricter.
BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
# A frozen process must not keep a lock that claims wait for, nor wait for ever itself. The idle
# limit is the shorter, so that a control outlasts a frozen rival instead of failing.
GUARDS = """
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL lock_timeout = '8s';
    SET LOCAL jit = off
"""
# However stale the statistics of the jobs' tables are.
USE_INDEXES = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"

# Django wraps psycopg's compiled loader in a Python one, which would double the cost of a claim.
_TIMESTAMPTZ = psycopg.adapters.types["timestamptz"].oid
_LOAD_TIMESTAMPTZ = psycopg.adapters.get_loader(_TIMESTAMPTZ, psycopg.pq.Format.TEXT)

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def to_array(numbers: Sequence[int]) -> str:
    """As PostgreSQL writes one. The driver would adapt each number by itself, far more slowly."""
    return f"{{{to_json(numbers)[1:-1]}}}"


def rows(sql: str, params: Sequence[Any] | dict[str, Any] = ()) -> list[Row]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, params or None)
        return cursor.fetchall() if cursor.pgresult.nfields else []


def pipelined(sql: str, each: Iterable[Sequence[Any]]) -> list[Row]:
    """Run `sql` with each set of parameters, in one transaction, without waiting in between."""
    with transaction.atomic(), connection.wrap_database_errors, ExitStack() as cursors:
        with connection.connection.pipeline():
            sent = []
            for params in each:
                sent.append(cursor := cursors.enter_context(connection.cursor()))
                cursor.execute(sql, params)
        return [row for cursor in sent for row in cursor.fetchall()]


def commit_at_once(sql: str, params: dict[str, Any], then: str = "") -> list[list[Row]]:
    """Run `sql` as a transaction sent in one message, so no client can stall it half way.

    `then` runs after the commit, in the same message. Returns the rows of each query.
    """
    database = connections[DEFAULT_DB_ALIAS]
    if database.in_atomic_block:
        raise RuntimeError("This commits for itself, so it cannot run inside a transaction.")
    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors:
        # Setting a cursor up costs as much as a small query, so the connection keeps its last.
        kept = vars(database.connection)
        cursor = kept.pop("deck_cursor", None) or _client_cursor(database.connection)
        try:
            cursor.execute(f"{BEGIN}; {sql}; COMMIT; {then}", params)
        except psycopg.Error:
            if not cursor.connection.broken:
                cursor.connection.rollback()
            raise
        # It holds on to its parameters.
        if sum(len(value) for value in params.values() if isinstance(value, str)) < LARGEST_KEPT:
            kept["deck_cursor"] = cursor
        return _results(cursor)


def _client_cursor(raw: psycopg.Connection[Row]) -> psycopg.Cursor[Row]:
    """Only a cursor that binds on the client can send several statements in one message."""
    cursor = psycopg.ClientCursor(raw)
    cursor.adapters.register_loader(_TIMESTAMPTZ, cast(Any, _LOAD_TIMESTAMPTZ))
    return cursor


def _results(cursor: psycopg.Cursor[Row]) -> list[list[Row]]:
    results = []
    while True:
        if (result := cursor.pgresult) and result.nfields:
            results.append(cursor.fetchall())
            result.clear()  # Else a kept cursor would hold on to it.
        if not cursor.nextset():
            return results


@contextmanager
def short_transaction() -> Iterator[None]:
    """For controls and the sweep: several round trips, with every wait bounded."""
    try:
        with transaction.atomic():
            rows(GUARDS)
            yield
    except OperationalError as error:
        if isinstance(error.__cause__, psycopg.errors.LockNotAvailable):
            raise Busy from error
        raise
    except InternalError as error:
        # This process was frozen and lost its connection. Callers know that as an outage.
        if isinstance(error.__cause__, psycopg.errors.IdleInTransactionSessionTimeout):
            raise OperationalError(*error.args) from error
        raise


def now() -> datetime:
    """The database's clock, the only one that Deck compares stored times with."""
    moment: datetime = rows("SELECT clock_timestamp()")[0][0]
    return moment


def use_own_connection() -> None:
    """Keep this long-lived thread out of the project's pool, so that neither starves the other."""
    own = connections.create_connection(DEFAULT_DB_ALIAS)
    options = {
        name: value for name, value in own.settings_dict["OPTIONS"].items() if name != "pool"
    }
    own.settings_dict = {**own.settings_dict, "OPTIONS": CONNECTION_DEFAULTS | options}
    connection.close()
    connections[DEFAULT_DB_ALIAS] = own
