"""Between Deck's jobs and the framework's task results."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from queues import errors
from queues.models import FinishedJob, Job, State
from queues.tasks.compat import TaskError, TaskResult, TaskResultStatus
from queues.tasks.declared import AnyTask

READY = TaskResultStatus.READY
STATUSES = {
    State.SCHEDULED: TaskResultStatus.READY,
    State.WAITING: TaskResultStatus.READY,
    State.RUNNING: TaskResultStatus.RUNNING,
    State.SUCCEEDED: TaskResultStatus.SUCCESSFUL,
    State.FAILED: TaskResultStatus.FAILED,
    State.CANCELLED: TaskResultStatus.FAILED,
}
# The framework wants an importable exception class for each error, Deck's own verdicts included.
VERDICTS = {"zombie": errors.Zombie, "cancelled": errors.Cancelled}


def result_id(job_id: int, nonce: int | None) -> str:
    return f"{job_id}-{nonce or 0:x}"


def split_result_id(text: str) -> tuple[int, int] | None:
    match = re.fullmatch(r"([0-9]{1,18})-([0-9a-f]{1,15})", text.strip().lower())
    return (int(match[1]), int(match[2], 16)) if match else None


def class_path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def task_error(entry: dict[str, Any]) -> TaskError:
    path = entry["type"]
    if "." not in path:
        path = class_path(VERDICTS.get(path, errors.Overdue))
    return TaskError(exception_class_path=path, traceback=entry["traceback"] or entry["message"])


def worker_ids(entries: list[dict[str, Any]], attempt: int, worker: str | None) -> list[str]:
    """One for each attempt that started. Only the latest can be missing from the errors."""
    workers = {entry["attempt"]: entry["worker"] for entry in entries} | {attempt: worker}
    return [name for name in workers.values() if name]


def as_enqueued(
    task: AnyTask, alias: str, queue: str, priority: int, run_after: datetime | None
) -> AnyTask:
    if (task.backend, task.queue_name, task.priority, task.run_after) == (
        alias,
        queue,
        priority,
        run_after,
    ):
        return task
    return replace(task, backend=alias, queue_name=queue, priority=priority, run_after=run_after)


class Draft(TaskResult):  # type: ignore[type-arg]  # Django 6's is not generic at run time.
    """A result whose fields are still being set.

    The framework's constructor takes longer than all the rest of a small job: it is frozen, and
    it copies arguments that came from JSON into JSON's types again.
    """

    __slots__ = ()
    __init__ = object.__init__
    __setattr__ = object.__setattr__
    __delattr__ = object.__delattr__


def draft(task: AnyTask, alias: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """A ready result with no id yet. Set its other fields, then call `seal`."""
    result: Any = Draft()
    result.task, result.backend, result.args, result.kwargs = task, alias, args, kwargs
    result.status, result.errors, result.worker_ids = READY, [], []
    result.started_at = result.last_attempted_at = result.finished_at = result._return_value = None
    return result


def seal(result: Any, job_id: int, nonce: int | None, enqueued_at: datetime) -> TaskResult[Any]:
    result.id, result.enqueued_at = result_id(job_id, nonce), enqueued_at
    result.__class__ = TaskResult
    return result  # type: ignore[no-any-return]


def from_job(job: Job | FinishedJob, task: AnyTask, alias: str) -> TaskResult[Any]:
    task = as_enqueued(task, alias, job.queue, job.priority, job.run_after)
    payload, entries = json.loads(job.payload), job.errors or []
    result = draft(task, alias, payload["args"], payload["kwargs"])
    result.status = STATUSES[State(job.state)]
    result.started_at, result.last_attempted_at = job.first_started_at, job.started_at
    result.errors = [task_error(entry) for entry in entries]
    result.worker_ids = worker_ids(entries, job.attempt, job.worker)
    if isinstance(job, FinishedJob):
        result.finished_at = job.finished_at
        if job.state == State.SUCCEEDED:
            result._return_value = json.loads(job.result or "null")
    return seal(result, job.id, job.nonce, job.enqueued_at)
