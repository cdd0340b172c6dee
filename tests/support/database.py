"""One PostgreSQL for the run, one database for each pytest process, reset before each test."""

import os
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from django.core.management import call_command
from django.db import connection, connections

from deck.environment import database_settings
from deck.postgres.cluster import Cluster

SERVER = "DECK_TEST_DATABASE_URL"
NEVER_RESET = {"auth_permission", "django_content_type", "django_migrations"}


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Runs before xdist starts its workers, which then find the server in their environment."""
    if os.environ.get(SERVER) or session.config.option.collectonly:
        return
    folder = tempfile.TemporaryDirectory(prefix="deck-tests-")
    cluster = Cluster(Path(folder.name), {"fsync": "off", "max_connections": "500"})
    session.config.add_cleanup(folder.cleanup)
    session.config.add_cleanup(cluster.stop)
    cluster.start()
    os.environ[SERVER] = cluster.url


@contextmanager
def new_database(copy_of=None):
    template = urlsplit(copy_of).path[1:] if copy_of else "template0"
    name = f"deck_test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(os.environ[SERVER], autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE {template} ENCODING 'UTF8'")
    try:
        yield urlsplit(os.environ[SERVER])._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(os.environ[SERVER], autocommit=True) as server:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def database_url(django_db_blocker):
    with new_database() as url, django_db_blocker.unblock():
        # In place: every thread's connection is made from this same dict.
        connection.settings_dict.update(database_settings(url))
        connection.settings_dict["OPTIONS"]["connect_timeout"] = 60
        call_command("migrate", verbosity=0)
        yield url
        connections.close_all()


@pytest.fixture
def empty_database_url():
    with new_database() as url:
        yield url


@pytest.fixture(scope="session")
def reset_script(database_url):
    """SQL that puts back exactly the rows `migrate` left. Much quicker than TRUNCATE."""
    # As a replica, so that neither foreign keys nor the audit log's guard object.
    script = ["SET LOCAL session_replication_role = replica", "SET LOCAL lock_timeout = '30s'"]
    with connection.cursor() as cursor:
        cursor.execute("CREATE SCHEMA migrated")
        for table in sorted(set(connection.introspection.table_names()) - NEVER_RESET):
            script.append(f'DELETE FROM "{table}"')
            cursor.execute(f'SELECT FROM "{table}"')
            if cursor.rowcount:
                cursor.execute(f'CREATE TABLE migrated."{table}" AS TABLE "{table}"')
                script.append(f'INSERT INTO "{table}" TABLE migrated."{table}"')
    return ";".join(script)


@pytest.fixture(autouse=True)
def _clean_database(reset_script):
    with connection.cursor() as cursor:
        cursor.execute(reset_script)
    yield
    connections.close_all()


@pytest.fixture(scope="session")
def django_db_setup():
    pytest.fail("Drop the `django_db` mark or `db` fixture: every test has the database already.")
