"""Installs the database functions, and tells whether a database fits this code.

The functions hold no data, so they are replaced whole by `migrate` whenever their text differs.
"""

import hashlib
import re
from pathlib import Path
from typing import Any, Literal

from django.apps import AppConfig
from django.contrib.auth.management import create_permissions
from django.db import DEFAULT_DB_ALIAS, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from queues import names
from queues.access.roles import create_groups
from queues.errors import SchemaOutdated
from queues.models import Namespace

Status = Literal["empty", "current", "older", "newer"]

SQL_FOLDER = Path(__file__).parent / "sql"
# Later files call earlier ones.
SQL_FILES = (
    "holds",
    "limits",
    "deadlines",
    "counts",
    "lanes",
    "running",
    "payloads",
    "ready",
    "enqueue",
    "claim",
    "finish",
    "audit",
)

DROP_FUNCTIONS = """
    DO $$ DECLARE old record; BEGIN
        FOR old IN SELECT oid::regprocedure AS signature FROM pg_proc
            WHERE pronamespace = current_schema()::regnamespace AND proname = ANY ('{%s}')
        LOOP EXECUTE format('DROP FUNCTION IF EXISTS %%s CASCADE', old.signature); END LOOP;
    END $$
"""


def _source() -> str:
    return "\n".join((SQL_FOLDER / f"{name}.sql").read_text("utf-8") for name in SQL_FILES)


def _functions_are_current() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT obj_description(to_regproc('deck_claim'), 'pg_proc')")
        return bool(cursor.fetchone()[0] == _digest())


def _digest() -> str:
    return hashlib.sha256(_source().encode()).hexdigest()


def _migrations() -> Status:
    loader = MigrationExecutor(connection).loader
    known = {key for key in loader.disk_migrations if key[0] == "queues"}
    applied = {key for key in loader.applied_migrations if key[0] == "queues"}
    if not applied:
        return "empty"
    if applied - known:
        return "newer"
    return "older" if known - applied else "current"


def status() -> Status:
    found = _migrations()
    return "older" if found == "current" and not _functions_are_current() else found


def require_current() -> None:
    match status():
        case "empty":
            raise SchemaOutdated(
                "Deck's tables are missing. Run `deck migrate` (`manage.py migrate` in your own "
                "project)."
            )
        case "older":
            raise SchemaOutdated(
                "native_schema_upgrade_required: this database was set up by an older Deck. Stop "
                "every web and worker process, run `deck backup FILE`, then `deck migrate` "
                "(`manage.py migrate` in your own project)."
            )
        case "newer":
            raise SchemaOutdated("This database was set up by a newer Deck. Upgrade this one.")


def install(app_config: AppConfig, using: str, **kwargs: Any) -> None:
    if using != DEFAULT_DB_ALIAS or _migrations() != "current":
        return
    create_permissions(app_config, verbosity=0)
    with transaction.atomic(), connection.cursor() as cursor:
        if not _functions_are_current():
            source = _source()
            cursor.execute(DROP_FUNCTIONS % ",".join(re.findall(r"FUNCTION (deck_\w+)", source)))
            cursor.execute(source)
            cursor.execute(f"COMMENT ON FUNCTION deck_claim IS '{_digest()}'")
        create_groups()
        Namespace.objects.get_or_create(name=names.DEFAULT_NAMESPACE)
