import pytest

from tests.audit.receiver import SECRET, receiving


@pytest.fixture
def receiver(settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with receiving() as receiver:
        settings.DECK_WEBHOOK_URL, settings.DECK_WEBHOOK_SECRET = receiver.url, SECRET
        yield receiver
