"""Makes a used connection like a new one, for a project that has not asked to keep connections.

Starting a server process for each job would take several times as long as a small job.
"""

from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from django.db.backends.postgresql.base import DatabaseWrapper

LIFETIME_SECONDS = 60
DRIVER_SETTINGS = (
    "isolation_level",
    "read_only",
    "deferrable",
    "row_factory",
    "cursor_factory",
    "prepare_threshold",
)

_as_opened: WeakKeyDictionary[psycopg.Connection[Any], dict[str, Any]] = WeakKeyDictionary()


def is_possible(wrapper: Any) -> bool:
    """A backend that connects in its own way may set things that `reset` would take away."""
    return type(wrapper).get_new_connection is DatabaseWrapper.get_new_connection


def note_opened(connection: psycopg.Connection[Any]) -> None:
    _as_opened[connection] = {name: getattr(connection, name) for name in DRIVER_SETTINGS}


def reset(connection: psycopg.Connection[Any]) -> None:
    """Django sets its time zone and role again, and sends `connection_created`, for each job."""
    for name, value in _as_opened[connection].items():
        if getattr(connection, name) != value:
            setattr(connection, name, value)
    connection.autocommit = True
    connection.execute("DISCARD ALL", prepare=False)
