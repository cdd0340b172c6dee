"""Refusals. Each message is written for the person who will read it."""

from django.core.exceptions import PermissionDenied
from django.db import DatabaseError


class DeckError(Exception):
    pass


class Invalid(DeckError, ValueError):
    """Bad input, in the named field."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Forbidden(DeckError, PermissionDenied):
    pass


class NotFound(DeckError):
    pass


class NamespaceNotFound(NotFound):
    def __init__(self, namespace: str) -> None:
        super().__init__(f"There is no namespace named {namespace!r}.")
        self.namespace = namespace


class Conflict(DeckError):
    """The request is well formed, but the present state rules it out."""


class Changed(Conflict):
    def __init__(self) -> None:
        super().__init__("The controls changed after you saw them. Nothing was changed.")


class Busy(DeckError):
    def __init__(self) -> None:
        super().__init__(
            "Another database session kept the lock for too long. Nothing was changed: try again."
        )


class SchemaOutdated(DeckError, DatabaseError):
    """Threads that wait out an outage wait this out too."""


class Zombie(DeckError):
    """In a task result's errors: the worker was silent for longer than the zombie timeout."""


class WorkerCrashed(DeckError):
    """In a task result's errors: the process that ran the job died."""


class WorkerKilled(DeckError):
    """In a task result's errors: the worker killed the process that ran the job."""


class WorkerShutdown(DeckError):
    """In a task result's errors: the job still ran when its worker had to shut down."""


class Overdue(DeckError):
    """In a task result's errors: one of the task's deadlines passed."""


class Cancelled(DeckError):
    """In a task result's errors: the job was cancelled."""


class UnknownTask(DeckError):
    """In a task result's errors: the worker had no task of that name."""
