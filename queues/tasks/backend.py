from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from importlib import import_module
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from queues import names
from queues.db.queries import to_json
from queues.dispatch import enqueue
from queues.dispatch.enqueue import Kind, NewJob
from queues.errors import Invalid
from queues.models import Engine, FinishedJob, Job
from queues.tasks import declared, keys, options, results
from queues.tasks.compat import (
    BaseTaskBackend,
    InvalidTask,
    TaskResult,
    TaskResultDoesNotExist,
    TaskResultStatus,
    task_enqueued,
)
from queues.tasks.declared import AnyTask, DeckTask

Call = tuple[AnyTask, Sequence[Any], Mapping[str, Any]]


def _unsaved(task: AnyTask, alias: str, args: Any, kwargs: Any) -> tuple[TaskResult[Any], str]:
    """The result, whose id and time the database has yet to give, and the job's payload."""
    if not isinstance(args, (tuple, list)) or not isinstance(kwargs, (dict, Mapping)):
        raise TypeError("A call is a task, a list or tuple of arguments, and a dict of keywords.")
    result: TaskResult[Any] = TaskResult(
        task=task,
        id="",
        status=TaskResultStatus.READY,
        enqueued_at=None,
        started_at=None,
        last_attempted_at=None,
        finished_at=None,
        args=list(args),
        kwargs=dict(kwargs),
        backend=alias,
        errors=[],
        worker_ids=[],
    )
    # The constructor has turned the arguments into JSON's types, or refused them.
    return result, to_json({"args": result.args, "kwargs": result.kwargs})


def _nonces(count: int) -> list[int]:
    return [number >> 8 for number in memoryview(os.urandom(8 * count)).cast("Q")]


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
        declared.check(task)
        declared.declare(task)

    def enqueue(
        self, task: AnyTask, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> TaskResult[Any]:
        """The job joins the caller's transaction, and exists only if that commits."""
        result, kind, payload = self.prepare(task, args, kwargs)
        [nonce] = _nonces(1)
        if "unique_key" in kind:
            return self._enqueue_unique([result], [(kind, payload, nonce)])[0]
        added = enqueue.enqueue(self.namespace, Engine.DJANGO, (kind, payload, nonce))
        return self._announce(result, nonce, added)

    def prepare(
        self, task: AnyTask, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[TaskResult[Any], Kind, str]:
        """All that a call makes of its task's options. A schedule stores the kind and payload."""
        result, payload = _unsaved(task, self.alias, args, kwargs)
        kind = self._kind_of(task)
        if keys.are_declared(task):
            kind = keys.add(self.namespace, kind, task, payload)
        return result, kind, payload

    def enqueue_many(self, calls: Iterable[Call]) -> list[TaskResult[Any]]:
        """Enqueue every (task, args, kwargs) or none, and return their results in order."""
        calls = list(calls)  # They may come from a query, which cannot share the connection.
        nonces, unsaved = _nonces(len(calls)), []

        def jobs() -> Iterator[NewJob]:
            last_task = None
            for (task, args, kwargs), nonce in zip(calls, nonces, strict=True):
                if task is not last_task:
                    last_task, kind, has_keys = task, self._kind_of(task), keys.are_declared(task)
                result, payload = _unsaved(task, self.alias, args, kwargs)
                unsaved.append(result)
                own = keys.add(self.namespace, kind, task, payload) if has_keys else kind
                yield own, payload, nonce

        # A task's own functions may query too, so they all run before the first job is sent.
        new: Iterable[NewJob] = jobs()
        if any(map(keys.are_declared, {id(task): task for task, _, _ in calls}.values())):
            new = list(new)
            if any("unique_key" in kind for kind, _, _ in new):
                return self._enqueue_unique(unsaved, new)
        added = enqueue.enqueue_many(self.namespace, Engine.DJANGO, new)
        return list(map(self._announce, unsaved, nonces, added))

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

    def _enqueue_unique(
        self, unsaved: list[TaskResult[Any]], jobs: list[NewJob]
    ) -> list[TaskResult[Any]]:
        added = enqueue.enqueue_unique(self.namespace, Engine.DJANGO, jobs)
        return [
            self._announce(result, nonce, one[:2])
            if one.payload is None
            else results.of_twin(one, result)
            for result, (_, _, nonce), one in zip(unsaved, jobs, added, strict=True)
        ]

    def _announce(
        self, result: TaskResult[Any], nonce: int, added: tuple[int, datetime]
    ) -> TaskResult[Any]:
        job_id, enqueued_at = added
        object.__setattr__(result, "id", results.result_id(job_id, nonce))
        object.__setattr__(result, "enqueued_at", enqueued_at)
        # As in the framework's own backends, a receiver's exception reaches the caller.
        task_enqueued.send(type(self), task_result=result)
        return result

    def _kind_of(self, task: AnyTask) -> Kind:
        self.validate_task(task)  # The settings may have changed since it was built.
        kind: Kind = {"queue": task.queue_name, "task": task.module_path}
        if task.priority:
            kind["priority"] = int(task.priority)
        if task.run_after is not None:
            kind["run_after"] = task.run_after.isoformat()
        if carried := declared.deadlines(task) | options.retries(task):
            kind["options"] = carried
        return kind

    def _find(self, result_id: str) -> Job | FinishedJob | None:
        if (parts := results.split_result_id(result_id)) is None:
            return None
        match = {"namespace": self.namespace, "id": parts[0], "nonce": parts[1], "engine": "django"}
        # A job moves to the finished table, and back when retried: a second read catches either.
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
