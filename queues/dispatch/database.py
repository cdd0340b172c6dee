"""The two kinds of transaction that Deck uses, on Django's connection."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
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
from django.db.backends.base.base import BaseDatabaseWrapper

from queues.conf import CONNECTION_DEFAULTS
from queues.errors import Busy

Row = tuple[Any, ...]
Cursor = psycopg.Cursor[Row]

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


# Django wraps psycopg's compiled loader in a Python one, which would double the cost of a claim.
_TIMESTAMPTZ = psycopg.adapters.types["timestamptz"].oid
_LOAD_TIMESTAMPTZ = psycopg.adapters.get_loader(_TIMESTAMPTZ, psycopg.pq.Format.TEXT)

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def to_array(numbers: Sequence[int]) -> str:
    """As PostgreSQL writes one. The driver would adapt each number by itself, far more slowly."""
    return f"{{{to_json(numbers)[1:-1]}}}"


def _kept_cursor(database: BaseDatabaseWrapper, make: Callable[[Any], Cursor]) -> Cursor:
    """Setting a cursor up costs as much as a small query, so each connection keeps its own."""
    database.close_if_health_check_failed()
    database.ensure_connection()
    kept: dict[object, Cursor] = vars(database.connection).setdefault("deck_cursors", {})
    if (key := (make, database.timezone)) not in kept:
        kept[key] = make(database)
    return kept[key]


def _django_cursor(database: BaseDatabaseWrapper) -> Cursor:
    return cast(Cursor, database.create_cursor())


def _client_cursor(database: BaseDatabaseWrapper) -> Cursor:
    """Only a cursor that binds on the client can send several statements in one message."""
    cursor: Cursor = psycopg.ClientCursor(database.connection)
    cursor.adapters.register_loader(_TIMESTAMPTZ, cast(Any, _LOAD_TIMESTAMPTZ))
    return cursor


def _results(cursor: Cursor) -> list[list[Row]]:
    results = []
    while True:
        if (result := cursor.pgresult) and result.nfields:
            results.append(cursor.fetchall())
            result.clear()  # Else the kept cursor would hold on to it.
        if not cursor.nextset():
            return results


def rows(sql: str, params: Sequence[Any] | dict[str, Any] = ()) -> list[Row]:
    database = connections[DEFAULT_DB_ALIAS]
    database.validate_thread_sharing()
    with database.wrap_database_errors:
        cursor = _kept_cursor(database, _django_cursor)
    wrap = database.make_debug_cursor if database.queries_logged else database.make_cursor
    wrap(cast(Any, cursor)).execute(sql, params or None)
    results = _results(cursor)
    return results[0] if results else []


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
    with database.wrap_database_errors:
        cursor = _kept_cursor(database, _client_cursor)
        try:
            cursor.execute(f"{BEGIN}; {sql}; COMMIT; {then}", params)
        except psycopg.Error:
            if not cursor.connection.broken:
                cursor.connection.rollback()
            raise
        return _results(cursor)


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
