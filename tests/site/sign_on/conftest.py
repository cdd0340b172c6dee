import pytest
from django.test import Client

from deck.site.sign_on import backend, config
from tests.support.provider import Provider


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    provider = Provider()
    yield provider
    provider.stop()


@pytest.fixture
def configure(provider, settings, monkeypatch):
    """Sets this process up for the provider, with any changes to the environment."""
    settings.AUTHENTICATION_BACKENDS = [*settings.AUTHENTICATION_BACKENDS, backend.PATH]

    def configure(**changes):
        with monkeypatch.context() as patch:
            for name, value in (provider.env | changes).items():
                patch.setenv(name, value)
            settings.SIGN_ON = config.sign_on()

    configure()
    return configure


@pytest.fixture
def sign_on(provider, configure):
    """Goes to the provider and back. Returns Deck's last answer, whose `client` is the browser."""

    def sign_on(client=None, then="", **claims):
        provider.claims |= claims
        client = client or Client()
        sent = client.get("/sso/", {"next": then})
        return client.get(provider.allow(sent.url)) if sent.status_code == 302 else sent

    return sign_on
