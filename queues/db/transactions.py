"""The kinds of transaction that Deck uses, on Django's connection."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, cast

import psycopg
from django.db import (
    DEFAULT_DB_ALIAS,
    InternalError,
    OperationalError,
    connections,
    transaction,
)

from queues.db import version
from queues.db.queries import TIMESTAMPTZ, Row, private_rows, rows
from queues.errors import Busy

# Django's isolation option does not cover autocommit, and the server's default may be stricter.
BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
# A frozen process must not keep a lock that claims wait for, nor wait for ever itself. The idle
# limit is the shorter, so that a control outlasts a frozen rival instead of failing.
GUARDS = f"""
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL lock_timeout = '8s';
    SET LOCAL jit = off;
    {version.REQUIRE}
"""
# Django wraps psycopg's compiled loader in a Python one, which would double the cost of a claim.
_LOAD_TIMESTAMPTZ = psycopg.adapters.get_loader(TIMESTAMPTZ, psycopg.pq.Format.TEXT)

_joining = ContextVar("deck_joining", default=False)


@contextmanager
def joining() -> Iterator[None]:
    """For a project's tests: what would commit for itself joins their transaction, if any."""
    with ExitStack() as stack:
        if connections[DEFAULT_DB_ALIAS].in_atomic_block:
            stack.enter_context(transaction.atomic())
            stack.callback(_joining.reset, _joining.set(True))
            rows("SET LOCAL deck.joining = on")
        yield


def commit_at_once(sql: str, params: dict[str, Any], then: str = "") -> list[list[Row]]:
    """Run `sql` as a transaction sent in one message, so no client can stall it half way.

    `then` runs after the commit, in the same message. Returns the rows of each query.
    """
    _require_no_transaction()
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    database.ensure_connection()
    # Only a cursor that binds on the client can send several statements in one message.
    with (
        version.refusing_others(),
        database.wrap_database_errors,
        psycopg.ClientCursor(database.connection) as cursor,
    ):
        cursor.adapters.register_loader(TIMESTAMPTZ, cast(Any, _LOAD_TIMESTAMPTZ))
        if _joining.get():
            return _results(cursor.execute(f"{sql}; {then}", params))
        try:
            cursor.execute(f"{BEGIN}; {sql}; COMMIT; {then}", params)
        except psycopg.Error:
            if not cursor.connection.broken:
                cursor.connection.rollback()
            raise
        return _results(cursor)


def commit_privately(sql: str, params: dict[str, Any]) -> list[Row]:
    """`commit_at_once` for one statement with private parameters, which must be sent alone.

    So it runs at the server's default isolation level. A stricter one refuses it where READ
    COMMITTED would have read a row again, and then it is repeated.
    """
    _require_no_transaction()
    while True:
        try:
            return private_rows(sql, params)
        except OperationalError as error:
            if not isinstance(error.__cause__, psycopg.errors.SerializationFailure):
                raise


def _require_no_transaction() -> None:
    if connections[DEFAULT_DB_ALIAS].in_atomic_block and not _joining.get():
        raise RuntimeError("This commits for itself, so it cannot run inside a transaction.")


def _results(cursor: psycopg.Cursor[Row]) -> list[list[Row]]:
    results = []
    while True:
        if cursor.pgresult and cursor.pgresult.nfields:
            results.append(cursor.fetchall())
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
