"""Lets a running task learn that it should stop, and stop without failing."""

from contextvars import ContextVar
from datetime import timedelta
from typing import Protocol

from queues.dispatch.enqueue import LONGEST_TIMEOUT
from queues.dispatch.job_progress import Reported


class Stoppable(Protocol):
    stop: str | None
    saw_stop: bool
    progress: Reported | None


current_run: ContextVar[Stoppable] = ContextVar("deck_current_run")


class Process:
    shutting_down = False


def shutting_down() -> bool:
    """Whether this worker has been told to shut down, as by SIGTERM.

    The job may finish. A long one can save its place and raise `Snooze` instead.
    """
    return Process.shutting_down


def stop_requested() -> str | None:
    """Why the running task should stop, or None.

    The reason is "cancelled", "lost" (its lease lapsed) or the name of the deadline that passed.
    A long sync task should ask from time to time, or it will be killed. A task that has been given
    a reason is taken to have stopped for it, whatever it returns.
    """
    run = current_run.get(None)
    if run is None or run.stop is None:
        return None
    run.saw_stop = True
    return run.stop


class Snooze(BaseException):
    """Raise it in a task to have the job run again after `delay`, without spending an attempt.

    It is no `Exception`, because a task's `except Exception` would swallow it, and the unfinished
    job would be recorded as done. Another backend records it as the task's error.
    """

    def __init__(self, delay: timedelta | None = None) -> None:
        if not isinstance(delay, timedelta | None):
            raise TypeError(f"Snooze takes a timedelta, not {type(delay).__name__}.")
        if delay and not 0 < delay.total_seconds() <= LONGEST_TIMEOUT:
            raise ValueError(f"A snooze lasts from zero to 10 years, not {delay}.")
        super().__init__(delay)
        self.seconds = delay.total_seconds() if delay else 0.0

    def __str__(self) -> str:
        return f"The task asked to run again in {self.seconds:g} s, which only Deck's worker does."
