"""Tells the database which recurring tasks this worker has."""

from typing import Any

from django.db import InterfaceError, OperationalError

from queues.recurring import declarations
from queues.recurring.declarations import Declared
from queues.tasks import declared, discovery, recurring
from queues.tasks.backend import DeckBackend
from queues.tasks.worker.logs import log


def declare(namespace: str) -> dict[str, Any]:
    """Returns the `details` to register with."""
    found, failed = of_namespace(namespace)
    return declarations.store(namespace, found, [*failed, *discovery.not_imported])


def of_namespace(namespace: str) -> tuple[list[Declared], list[str]]:
    """The schedules, and the tasks whose `group` or `unique` function failed.

    Even those of queues that it does not serve: a job that waits there shows what is amiss.
    """
    found, failed = [], []
    for task in declared.all_tasks():
        if not (cron := recurring.cron_of(task)):
            continue
        backend = task.get_backend()
        if isinstance(backend, DeckBackend) and backend.namespace == namespace:
            try:
                _, kind, payload = backend.prepare(task, (), {})
            except (OperationalError, InterfaceError):
                raise
            except Exception as error:  # It must not keep the other tasks from running.
                cause = f"{type(error).__name__}: {error}"
                log.error("schedule_not_declared", error, task=task.module_path, error=cause)
                failed.append(task.module_path)
            else:
                found.append(Declared(cron, kind, payload))
    return found, failed
