"""Lets a running task learn that it should stop."""

from contextvars import ContextVar
from typing import Protocol


class Stoppable(Protocol):
    stop: str | None


current_run: ContextVar[Stoppable] = ContextVar("deck_current_run")


def stop_requested() -> str | None:
    """Why the running task should stop, or None.

    The reason is "cancelled", "lost" (its lease lapsed) or the name of the deadline that passed.
    Python cannot kill a thread, so a long sync task should ask from time to time.
    """
    run = current_run.get(None)
    return run.stop if run else None
