"""Connections that are kept for long."""

import select
from typing import Any

import psycopg
from django.db import (
    DEFAULT_DB_ALIAS,
    connection,
    connections,
)

from queues.conf import CONNECTION_DEFAULTS


def use_own_connection() -> None:
    """Keep this long-lived thread out of the project's pool, so that neither starves the other."""
    own = connections.create_connection(DEFAULT_DB_ALIAS)
    options = {
        name: value for name, value in own.settings_dict["OPTIONS"].items() if name != "pool"
    }
    own.settings_dict = {**own.settings_dict, "OPTIONS": CONNECTION_DEFAULTS | options}
    connection.close()
    connections[DEFAULT_DB_ALIAS] = own


def has_unread(idle: psycopg.Connection[Any]) -> bool:
    """A server that ends a connection says so or closes its socket, which shows without asking."""
    unread = select.poll()
    unread.register(idle, select.POLLIN)
    return bool(unread.poll(0))
