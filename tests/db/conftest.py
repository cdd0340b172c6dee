import pytest
from django.core.management import call_command
from django.db import connection

from deck.environment import database_settings


@pytest.fixture
def own_database(empty_database_url, _clean_database):
    """A migrated database that the test may break. This process uses it, so the helpers work."""
    shared = dict(connection.settings_dict)
    connection.close()
    connection.settings_dict.update(database_settings(empty_database_url))
    connection.settings_dict["OPTIONS"]["connect_timeout"] = 60
    try:
        call_command("migrate", verbosity=0)
        yield empty_database_url
    finally:
        connection.close()
        connection.settings_dict.update(shared)
