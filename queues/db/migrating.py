"""What Deck adds to `migrate`: bounded waits for locks, and its functions after its tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import AppConfig, apps
from django.contrib.auth import get_user_model
from django.contrib.auth.management import create_permissions
from django.core.management import CommandError
from django.db import DEFAULT_DB_ALIAS, OperationalError, connections, migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import ProjectState
from psycopg.errors import DeadlockDetected, LockNotAvailable

from queues import durations, names
from queues.access.roles import create_groups
from queues.db import functions, schema, sqlite
from queues.db.queries import Row, rows
from queues.db.version import VERSION
from queues.models import Namespace

# While a migration waits for a table, everything else that uses the table waits behind it.
LOCK_TIMEOUT = "3s"
MOST_NAMED = 5
# Never a session's query, which may quote a payload. Another role's times are hidden, so null.
BLOCKERS = """
    SELECT l.pid, usename, application_name, state,
        extract(epoch FROM clock_timestamp() - xact_start),
        string_agg(DISTINCT relname, ', ' ORDER BY relname)
    FROM pg_locks l JOIN pg_class ON pg_class.oid = relation LEFT JOIN pg_stat_activity USING (pid)
    WHERE granted AND relname = ANY (%s) AND l.pid IS DISTINCT FROM pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    GROUP BY 1, 2, 3, 4, xact_start ORDER BY xact_start
"""

Plan = list[tuple[migrations.Migration, bool]]


def before_migrate(using: str, plan: Plan, **kwargs: Any) -> None:
    """Wrapping them here covers the first migration too, and none can forget to."""
    for migration, _ in plan:
        if migration.app_label != "queues":
            continue
        if connections[using].vendor == "sqlite":
            migration.operations = [sqlite.TablesOnly(migration)]
        elif using == DEFAULT_DB_ALIAS:
            migration.operations = [_Guarded(migration)]


def after_migrate(
    app_config: AppConfig, using: str, plan: Plan | None = None, **kwargs: Any
) -> None:
    """`flush` comes here too, with no plan. With nothing to do, no table of Deck's is touched."""
    if using != DEFAULT_DB_ALIAS or connections[using].vendor != "postgresql":
        return
    if schema.status() == "newer" or schema.tables() != "current":
        return
    if not functions.are_current():  # Tables made without migrations, or a trigger dropped by hand.
        with _bounded():
            _install()
    elif plan is None:
        _create_default_namespace()
    create_permissions(app_config, verbosity=0)
    create_groups()


class _Guarded(migrations.SeparateDatabaseAndState):
    """One migration's operations, as one transaction. The newest also installs the functions."""

    def __init__(self, migration: migrations.Migration) -> None:
        super().__init__(migration.operations, migration.operations)
        self.is_newest = int(migration.name[:4]) == VERSION

    def database_forwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        with _bounded():
            functions.withdraw()
            super().database_forwards(app_label, schema_editor, from_state, to_state)
            while schema_editor.deferred_sql:  # Indexes and foreign keys wait for locks too.
                schema_editor.execute(schema_editor.deferred_sql.pop(0), None)
            if self.is_newest:
                _install()

    def database_backwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        with _bounded():
            functions.remove()  # The older Deck's `migrate` installs its own.
            super().database_backwards(app_label, schema_editor, from_state, to_state)


def _install() -> None:
    functions.install()
    _create_default_namespace()


def _create_default_namespace() -> None:
    Namespace.objects.get_or_create(name=names.DEFAULT_NAMESPACE)


@contextmanager
def _bounded() -> Iterator[None]:
    try:
        with transaction.atomic():
            rows(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'")
            yield
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable | DeadlockDetected):
            raise
        models = [*apps.get_app_config("queues").get_models(), get_user_model()]
        found = rows(BLOCKERS, [["deck_schema", *(model._meta.db_table for model in models)]])
        sessions = [_describe(row) for row in found[:MOST_NAMED]] or ["none any more"]
        raise CommandError(
            f"Deck's migration could not get a lock within {LOCK_TIMEOUT}, so this step was "
            "undone. Sessions that are using its tables, the oldest first:\n  "
            + "\n  ".join(sessions)
            + "\nStop them or let them finish, then run migrate again."
        ) from error


def _describe(session: Row) -> str:
    pid, user, application, state, seconds, tables = session
    age = None if seconds is None else f"began {durations.rough(seconds)} ago"
    about = ", ".join(filter(None, [user and f"user {user}", application, state, age]))
    return f"process {pid} ({about}) on {tables}" if pid else f"a prepared transaction on {tables}"
