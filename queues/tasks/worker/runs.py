"""One attempt at one job: from its lease, through the framework's signals, to its report."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from inspect import iscoroutinefunction
from traceback import format_exception, format_tb
from typing import Any

from queues.db.queries import to_json
from queues.dispatch import finish, payloads
from queues.dispatch.claim import Lease
from queues.errors import UnknownTask
from queues.tasks import declared, results
from queues.tasks.backend import DeckBackend
from queues.tasks.compat import (
    TaskContext,
    TaskResult,
    TaskResultStatus,
    normalize_json,
    task_finished,
    task_started,
)
from queues.tasks.declared import AnyTask

logger = logging.getLogger("queues.worker")

RUNNING = TaskResultStatus.RUNNING
_decode = json.JSONDecoder().raw_decode


@lru_cache(maxsize=4096)  # Building a task validates it, which costs more than running a small one.
def _task_for(
    path: str, alias: str, queue: str, priority: int, run_after: datetime | None
) -> tuple[AnyTask, bool]:
    if (task := declared.find(path)) is None:
        raise UnknownTask(
            f"{path} is not a task that this worker has declared. "
            "Put it in an app's tasks.py, or name its module with --import."
        )
    return results.as_enqueued(task, alias, queue, priority, run_after), iscoroutinefunction(
        task.func
    )


class Run:
    __slots__ = (
        "ended",
        "interrupt",
        "lease",
        "leased",
        "queue",
        "report",
        "result",
        "saw_stop",
        "stop",
        "task",
        "will_retry",
        "worker",
    )

    task: AnyTask
    result: TaskResult[Any]
    report: finish.Report
    ended: float  # On the monotonic clock.

    def __init__(self, lease: Lease, queue: str, worker: str) -> None:
        self.lease, self.queue, self.worker = lease, queue, worker
        self.leased = time.monotonic()
        self.stop: str | None = None
        self.saw_stop = False  # The task itself did.
        self.will_retry = lease.will_retry
        self.interrupt: Callable[[Run], None] | None = None

    def renew(self, renewal: finish.Renewal) -> None:
        self.will_retry = renewal.will_retry  # First: a stop may end the task at once.
        if renewal.stop:
            self.ask_to_stop(renewal.stop)

    def ask_to_stop(self, reason: str) -> None:
        if self.stop is None:
            self.stop = reason
            if self.interrupt:
                self.interrupt(self)

    def find_task(self, alias: str) -> bool:
        """Returns whether the task is async, or raises."""
        lease = self.lease
        self.task, is_async = _task_for(
            lease.task, alias, self.queue, lease.priority, lease.run_after
        )
        return is_async

    def prepare(self) -> bool:
        """Build the result that the task and the signals see. If it cannot, the run has failed."""
        lease = self.lease
        try:
            payload, errors = _decode(lease.payload)[0], lease.errors
            self.result = TaskResult(
                task=self.task,
                id=results.result_id(lease.id, lease.nonce),
                status=RUNNING,
                enqueued_at=lease.enqueued_at,
                started_at=lease.first_started_at or lease.started_at,
                last_attempted_at=lease.started_at,
                finished_at=None,
                args=payload["args"],
                kwargs=payload["kwargs"],
                backend=self.task.backend,
                errors=list(map(results.task_error, errors)),
                worker_ids=results.worker_ids(errors, lease.attempt, self.worker),
            )
        except Exception as cause:
            self.fail(cause)
            return False
        return True

    def send_started(self) -> None:
        task_started.send_robust(DeckBackend, task_result=self.result)

    def send_finished(self) -> None:
        """After a failure, call it while handling the exception, for receivers that report it."""
        task_finished.send_robust(DeckBackend, task_result=self.result)

    def call(self) -> Any:
        result = self.result
        if result.task.takes_context:
            return result.task.func(TaskContext(task_result=result), *result.args, **result.kwargs)
        return result.task.func(*result.args, **result.kwargs)

    def succeed(self, value: Any) -> None:
        """Raises if the value cannot be stored."""
        text = "null" if value is None else to_json(value := normalize_json(value))
        if not payloads.fits(text):
            raise ValueError(f"A task's result may take {payloads.LIMIT}.")
        self._end({"id": self.lease.id, "attempt": self.lease.attempt, "result": text})
        if self.saw_stop:
            self.report["stopped"] = True
        overdue = self._note_deadlines()
        if not (overdue or self.saw_stop) and self.stop in (None, "cancelled"):
            results.set_return_value(self.result, value)
            self._set_status(TaskResultStatus.SUCCESSFUL)
        else:
            self._set_status(self._status_after_failure())

    def fail(self, cause: BaseException) -> None:
        try:
            message = str(cause)
        except Exception:
            message = "(the exception cannot be printed)"
        try:
            lines = format_exception(cause)
        except Exception:  # It reads attributes, which an exception's `__getattr__` may refuse.
            lines = [*format_tb(cause.__traceback__), message]
        kind = results.class_path(type(cause))
        error = finish.error(kind, message, "".join(lines))
        self._end({"id": self.lease.id, "attempt": self.lease.attempt, "error": error})

        self._note_deadlines()
        status = self._status_after_failure()
        if prepared := hasattr(self, "result"):
            self.result.errors.append(results.task_error(dict(error)))
            self._set_status(status)
        if not prepared or status != TaskResultStatus.FAILED:  # Else the framework logs it.
            fields = {"job": self.lease.id, "task": self.lease.task, "error": kind}
            logger.warning("attempt_failed", extra={"fields": fields})

    def _end(self, report: finish.Report) -> None:
        self.report, self.ended = report, time.monotonic()

    def _note_deadlines(self) -> bool:
        """Whether it ended overdue. A renewal says so late, and after a cancel never."""
        lease, took = self.lease, self.ended - self.leased
        if lease.close_by and took >= (lease.close_by - lease.started_at).total_seconds():
            self.will_retry = False
            return True
        limit: float | None = lease.options.get("start_to_close")
        return limit is not None and took >= limit

    def _status_after_failure(self) -> TaskResultStatus:
        return TaskResultStatus.READY if self.will_retry else TaskResultStatus.FAILED

    def _set_status(self, status: TaskResultStatus) -> None:
        object.__setattr__(self.result, "status", status)
        if status != TaskResultStatus.READY:
            object.__setattr__(self.result, "finished_at", datetime.now(UTC))
