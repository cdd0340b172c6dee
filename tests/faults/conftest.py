import pytest
from django.core.management import call_command
from django.db import connection

from deck.environment import database_settings
from deck.postgres.cluster import Cluster
from tests.faults.proxy import LossyProxy


@pytest.fixture
def cluster(tmp_path, _clean_database):
    """A PostgreSQL that the test may stop. This process uses it too, so the helpers work."""
    cluster, shared = Cluster(tmp_path / "cluster"), dict(connection.settings_dict)
    try:
        cluster.start()
        cluster.env = {"DATABASE_URL": cluster.url}
        connection.close()
        connection.settings_dict.update(database_settings(cluster.url))
        connection.settings_dict["OPTIONS"]["connect_timeout"] = 60
        call_command("migrate", verbosity=0)
        yield cluster
    finally:
        connection.close()
        connection.settings_dict.update(shared)
        cluster.stop()


@pytest.fixture
def proxy(_clean_database):
    connection.ensure_connection()
    proxy = LossyProxy(connection.connection.info)
    yield proxy
    proxy.close()


@pytest.fixture
def signed_in(client, make_user, api):
    """Makes an HTTP client of a real server, with an operator's session."""

    def signed_in(site):
        client.force_login(make_user("operator"), "django.contrib.auth.backends.ModelBackend")
        visitor = api(None, url=site.url)
        visitor.cookies.update({name: cookie.value for name, cookie in client.cookies.items()})
        return visitor

    return signed_in
