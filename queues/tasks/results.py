"""Between Deck's jobs and the framework's task results."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from queues import errors
from queues.dispatch.enqueue import Added
from queues.models import FinishedJob, Job, State
from queues.tasks.compat import TaskError, TaskResult, TaskResultStatus
from queues.tasks.declared import AnyTask

STATUSES = {
    State.SCHEDULED: TaskResultStatus.READY,
    State.WAITING: TaskResultStatus.READY,
    State.RUNNING: TaskResultStatus.RUNNING,
    State.SUCCEEDED: TaskResultStatus.SUCCESSFUL,
    State.FAILED: TaskResultStatus.FAILED,
    State.CANCELLED: TaskResultStatus.FAILED,
}
# The framework wants an importable exception class for each error, Deck's own verdicts included.
VERDICTS = {
    "zombie": errors.Zombie,
    "worker_crashed": errors.WorkerCrashed,
    "worker_killed": errors.WorkerKilled,
    "worker_shutdown": errors.WorkerShutdown,
    "cancelled": errors.Cancelled,
    "unknown_state": errors.DeckError,
}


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
    """One for each attempt that counts. Only the latest can be missing from the errors.

    A lease that was snoozed or given back leaves neither an error nor a worker.
    """
    if not entries:
        return [worker] if worker else []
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


def from_job(job: Job | FinishedJob, task: AnyTask, alias: str) -> TaskResult[Any]:
    payload, entries = json.loads(job.payload), job.errors or []
    result: TaskResult[Any] = TaskResult(
        task=as_enqueued(task, alias, job.queue, job.priority, job.run_after),
        id=result_id(job.id, job.nonce),
        status=STATUSES[State(job.state)],
        enqueued_at=job.enqueued_at,
        started_at=job.first_started_at,
        last_attempted_at=job.started_at,
        finished_at=job.finished_at if isinstance(job, FinishedJob) else None,
        args=payload["args"],
        kwargs=payload["kwargs"],
        backend=alias,
        errors=[task_error(entry) for entry in entries],
        worker_ids=worker_ids(entries, job.attempt, job.worker),
    )
    if isinstance(job, FinishedJob) and job.state == State.SUCCEEDED:
        set_return_value(result, json.loads(job.result or "null"))
    return result


def of_twin(twin: Added, asked: TaskResult[Any]) -> TaskResult[Any]:
    """The result for an enqueue that added nothing. Its arguments may differ from those `asked`."""
    task, payload = asked.task, json.loads(twin.payload or "")
    return replace(
        asked,
        task=as_enqueued(task, asked.backend, task.queue_name, twin.priority or 0, twin.run_after),
        id=result_id(twin.id, twin.nonce),
        enqueued_at=twin.enqueued_at,
        args=payload["args"],
        kwargs=payload["kwargs"],
    )


def set_return_value(result: TaskResult[Any], value: Any) -> None:
    """The constructor does not take it, so the framework's own backends set it this way too."""
    object.__setattr__(result, "_return_value", value)
