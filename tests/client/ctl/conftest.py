from importlib import import_module

import pytest

from tests.support import deck


@pytest.fixture
def running():
    deck.add_jobs(2)
    return deck.take()[0]


@pytest.fixture
def meanwhile(monkeypatch):
    """Does one thing in each of the command's rests, so that it has looked before and after."""

    def meanwhile(*steps, module="waiting"):
        left = list(steps)
        clock = type("Clock", (), {"monotonic": lambda: 0, "sleep": lambda _: left.pop(0)()})
        monkeypatch.setattr(import_module(f"deck_client.ctl.{module}"), "time", clock)
        return left

    return meanwhile
