import pytest

from tests.support.breaker import set_breaker


@pytest.fixture
def breaker():
    """The default queue's: 3 failures, and a minute."""
    set_breaker()


@pytest.fixture(autouse=True)
def _patient_trips(monkeypatch):
    """On a slow machine, staging a race can take longer than a trip waits for its lock."""
    monkeypatch.setattr("queues.controls.breaker.BRIEFLY", "SET LOCAL lock_timeout = '60s'")
