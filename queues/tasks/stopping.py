"""Lets a running task learn that it should stop."""

from contextvars import ContextVar
from typing import Protocol


class Stoppable(Protocol):
    stop: str | None
    saw_stop: bool


current_run: ContextVar[Stoppable] = ContextVar("deck_current_run")


def stop_requested() -> str | None:
    """Why the running task should stop, or None.

    The reason is "cancelled", "lost" (its lease lapsed) or the name of the deadline that passed.
    Python cannot kill a thread, so a long sync task should ask from time to time. A task that has
    been given a reason is taken to have stopped for it, whatever it returns.
    """
    run = current_run.get(None)
    if run is None or run.stop is None:
        return None
    run.saw_stop = True
    return run.stop
