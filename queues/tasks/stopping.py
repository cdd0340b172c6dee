"""Lets a running task learn that it should stop."""

from collections.abc import Callable
from contextvars import ContextVar

current_stop: ContextVar[Callable[[], str | None]] = ContextVar("deck_current_stop")


def stop_requested() -> str | None:
    """Why the running task should stop, or None.

    The reason is "cancelled", "lost" (its lease lapsed) or the name of the deadline that passed.
    Python cannot kill a thread, so a long sync task should ask from time to time.
    """
    ask = current_stop.get(None)
    return ask() if ask else None
