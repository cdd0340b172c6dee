"""Tells the database which recurring tasks this worker has."""

from collections.abc import Iterator
from typing import Any

from queues.recurring import declarations
from queues.recurring.declarations import Declared
from queues.tasks import declared, recurring
from queues.tasks.backend import DeckBackend


def declare(namespace: str) -> dict[str, Any]:
    """Returns the `details` to register with."""
    return declarations.store(namespace, of_namespace(namespace))


def of_namespace(namespace: str) -> Iterator[Declared]:
    """Even those of queues that it does not serve: a job that waits there shows what is amiss."""
    for task in declared.all_tasks():
        if cron := recurring.cron_of(task):
            backend = task.get_backend()
            if isinstance(backend, DeckBackend) and backend.namespace == namespace:
                _, kind, payload = backend.prepare(task, (), {})
                yield Declared(cron, kind, payload)
