"""Tells whether a database fits this code."""

from typing import Literal

from django.db import connection
from django.db.migrations.loader import MigrationLoader

from queues.db import functions, version
from queues.db.queries import rows
from queues.errors import SchemaOutdated

Status = Literal["empty", "current", "older", "newer"]


def tables() -> Status:
    """By the record of migrations."""
    loader = MigrationLoader(connection)
    known = {key for key in loader.disk_migrations if key[0] == "queues"}
    applied = {key for key in loader.applied_migrations if key[0] == "queues"}
    if applied - known:
        return "newer"
    if not applied:
        # A test database that was made straight from the models has tables and no record.
        return "current" if rows("SELECT to_regclass('deck_job')")[0][0] else "empty"
    return "older" if known - applied else "current"


def status() -> Status:
    # In this order, an upgrade that begins meanwhile shows in one or the other.
    installed, found = functions.installed(), tables()
    if installed and installed[0] > version.VERSION:
        return "newer"
    return "older" if found == "current" and not functions.are_current() else found


def require_current() -> None:
    """For a process that is starting."""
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


def require_unchanged() -> None:
    """For a process that is running. One cheap query."""
    rows(version.REQUIRE)
