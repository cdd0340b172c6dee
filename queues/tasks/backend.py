from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from queues import names
from queues.dispatch.database import to_json
from queues.dispatch.enqueue import Kind, NewJob, enqueue
from queues.errors import Invalid
from queues.models import Engine, FinishedJob, Job
from queues.tasks import declared, results, signals
from queues.tasks.compat import (
    BaseTaskBackend,
    InvalidTask,
    TaskResult,
    TaskResultDoesNotExist,
    normalize_json,
    task_enqueued,
)
from queues.tasks.declared import AnyTask, DeckTask

Call = tuple[AnyTask, Sequence[Any], Mapping[str, Any]]


def _normalized(args: object, kwargs: object) -> tuple[list[Any], dict[str, Any]]:
    if not isinstance(args, (tuple, list)) or not isinstance(kwargs, (dict, Mapping)):
        raise TypeError("A call is a task, a list or tuple of arguments, and a dict of keywords.")
    # The framework is slow to find out that a list is one, or that there is nothing to do.
    return list(map(normalize_json, args)), normalize_json(kwargs) if kwargs else {}


class DeckBackend(BaseTaskBackend):
    task_class = DeckTask  # type: ignore[assignment]  # The base is typed as generic.
    supports_async_task = True
    supports_defer = True
    supports_get_result = True
    supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        # Deck's queues need no declaring, so any name is accepted unless QUEUES lists some.
        super().__init__(alias, {"QUEUES": [], **params})
        if unknown := self.options.keys() - {"namespace"}:
            raise ImproperlyConfigured(
                f"TASKS[{alias!r}]['OPTIONS'] takes only 'namespace', not {sorted(unknown)}."
            )
        try:
            self.namespace = names.namespace(self.options.get("namespace", names.DEFAULT_NAMESPACE))
        except Invalid as error:
            raise ImproperlyConfigured(f"TASKS[{alias!r}]['OPTIONS']: {error}") from None

    def validate_task(self, task: AnyTask) -> None:
        super().validate_task(task)
        try:
            names.queue(task.queue_name)
            names.text(task.module_path, "task_name", names.LONGEST_NAME)
        except Invalid as error:
            raise InvalidTask(str(error)) from None
        declared.deadlines(task)
        declared.declare(task)

    def enqueue(
        self, task: AnyTask, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> TaskResult[Any]:
        """The job joins the caller's transaction, and exists only if that commits."""
        return self.enqueue_many([(task, args, kwargs)])[0]

    def enqueue_many(self, calls: Iterable[Call]) -> list[TaskResult[Any]]:
        """Enqueue every (task, args, kwargs) or none, and return their results in order."""
        calls = list(calls)  # They may come from a query, which cannot share the connection.
        nonces = [n >> 8 for n in memoryview(os.urandom(8 * len(calls))).cast("Q")]
        drafts: list[Any] = []
        alias, sender = self.alias, type(self)

        def jobs() -> Iterator[NewJob]:
            last_task = None
            for (task, args, kwargs), nonce in zip(calls, nonces, strict=True):
                if task is not last_task:
                    last_task, kind = task, self._kind_of(task)
                args, kwargs = _normalized(args, kwargs)
                drafts.append(results.draft(task, alias, args, kwargs))
                yield kind, to_json({"args": args, "kwargs": kwargs}), nonce

        added = enqueue(self.namespace, Engine.DJANGO, jobs())
        for draft, nonce, (job_id, at) in zip(drafts, nonces, added, strict=True):
            result = results.seal(draft, job_id, nonce, at)
            signals.send(task_enqueued, sender, result, robust=False)
        return drafts

    def get_result(self, result_id: str) -> TaskResult[Any]:
        job = self._find(str(result_id))
        if job is None:
            raise TaskResultDoesNotExist(result_id)
        if declared.find(job.task) is None:
            with suppress(ImportError):
                import_module(job.task.rpartition(".")[0])
        if (task := declared.find(job.task)) is None:
            raise InvalidTask(f"Result {result_id} is of {job.task}, which is not a task here.")
        return results.from_job(job, task, self.alias)

    def _kind_of(self, task: AnyTask) -> Kind:
        if task.backend != self.alias or not isinstance(task, DeckTask):
            self.validate_task(task)  # Any other was validated here when it was built.
        kind: Kind = {"queue": task.queue_name, "task": task.module_path}
        if task.priority:
            kind["priority"] = int(task.priority)
        if task.run_after is not None:
            kind["run_after"] = task.run_after.isoformat()
        if options := declared.deadlines(task):
            kind["options"] = options
        return kind

    def _find(self, result_id: str) -> Job | FinishedJob | None:
        if (parts := results.split_result_id(result_id)) is None:
            return None
        match = {"namespace": self.namespace, "id": parts[0], "nonce": parts[1]}
        # A job moves to the finished table, and back when retried: a second look catches either.
        return (
            Job.objects.filter(**match).first()
            or FinishedJob.objects.filter(**match).first()
            or Job.objects.filter(**match).first()
        )


def enqueue_many(calls: Iterable[Call]) -> list[TaskResult[Any]]:
    """`DeckBackend.enqueue_many`, on the one backend that these tasks use."""
    calls = list(calls)
    if len({task.backend for task, _, _ in calls}) > 1:
        raise InvalidTask("All the tasks in one enqueue_many must use the same backend.")
    if not calls:
        return []
    backend = calls[0][0].get_backend()
    if isinstance(backend, DeckBackend):
        return backend.enqueue_many(calls)
    # So that code which enqueues in bulk still runs under a project's test backend.
    return [task.enqueue(*args, **kwargs) for task, args, kwargs in calls]
