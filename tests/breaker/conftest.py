import pytest

from tests.support.breaker import set_breaker


@pytest.fixture
def breaker():
    """The default queue's: 3 failures, and a minute."""
    set_breaker()
