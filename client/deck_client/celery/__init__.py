"""Celery workers that Deck can pause: `deck_client.celery.install(app)`."""

from celery import Celery

from deck_client.celery.step import GateStep

__all__ = ["install"]


def install(app: Celery) -> None:
    """Gate the app's workers. Processes that only send tasks are unaffected, and need no token."""
    app.steps["consumer"].add(GateStep)
