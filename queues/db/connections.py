"""Connections for threads that last as long as their process."""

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
