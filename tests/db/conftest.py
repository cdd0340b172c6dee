from contextlib import contextmanager

import pytest
from django.core.management import call_command
from django.db import connection

from deck.environment import database_settings
from tests.support.database import new_database


@contextmanager
def using(url):
    shared = dict(connection.settings_dict)
    connection.close()
    connection.settings_dict.update(database_settings(url))
    connection.settings_dict["OPTIONS"]["connect_timeout"] = 60
    try:
        yield url
    finally:
        connection.close()
        connection.settings_dict.update(shared)


@pytest.fixture(scope="session")
def migrated_database(database_url):
    """Only to be copied, which is far quicker than migrating."""
    with new_database() as url:
        with using(url):
            call_command("migrate", verbosity=0)
        yield url


@pytest.fixture
def own_database(migrated_database, _clean_database):
    """A migrated database that the test may break. This process uses it, so the helpers work."""
    with new_database(copy_of=migrated_database) as url, using(url):
        yield url
