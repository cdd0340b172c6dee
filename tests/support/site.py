"""The stand-alone site: its embedded database, and signing in to a real server."""

import re

import httpx
import pytest

from deck.postgres.cluster import Cluster


@pytest.fixture
def embedded(tmp_path):
    """A data folder with an awkward path, and the environment that makes `deck` use it."""
    cluster = Cluster(tmp_path / "Deck's data, 100% é" / ("long" * 40))
    cluster.env = {"DATABASE_URL": None, "DECK_SECRET_KEY": None, "DECK_DATA_DIR": cluster.folder}
    yield cluster
    cluster.stop()


@pytest.fixture
def host_sessions(settings):
    """As in a host project, where nobody is signed out for having no access to Deck."""
    django = "django.contrib.auth.middleware.AuthenticationMiddleware"
    settings.MIDDLEWARE = [django if "Authentication" in m else m for m in settings.MIDDLEWARE]


@pytest.fixture
def sign_in_over_http():
    """Signs in over real HTTP, and returns the client that holds the session."""
    clients = []

    def sign_in_over_http(url, username, password, path="/login/"):
        client = httpx.Client(base_url=url, follow_redirects=True, timeout=60, trust_env=False)
        clients.append(client)
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1]
        form = {"username": username, "password": password, "csrfmiddlewaretoken": token}
        assert client.post(path, data=form, follow_redirects=False).status_code == 302
        return client

    yield sign_in_over_http
    for client in clients:
        client.close()
