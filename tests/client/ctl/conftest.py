from importlib import import_module

import pytest
from deck_client.ctl import confirming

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


@pytest.fixture
def answering(monkeypatch):
    """A person at a terminal, who does something else before each answer."""

    def answering(answer, first=lambda: None):
        monkeypatch.setattr(confirming, "has_terminal", lambda: True)
        for asker in ("confirm", "prompt"):
            monkeypatch.setattr(f"click.{asker}", lambda *args, **kwargs: (first(), answer)[1])

    return answering
