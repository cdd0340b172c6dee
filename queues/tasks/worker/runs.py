"""One attempt at one job: from its lease, through the framework's signals, to its report."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from inspect import iscoroutinefunction
from traceback import format_exception, format_tb
from typing import Any, NamedTuple

from queues.db.queries import to_json
from queues.dispatch import finish, payloads
from queues.dispatch.claim import Lease
from queues.dispatch.job_progress import Reported
from queues.errors import UnknownTask
from queues.tasks import declared, options, results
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
from queues.tasks.stopping import Snooze
from queues.tasks.worker.logs import log_failure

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


class Source(NamedTuple):
    namespace: str
    queue: str


class Run:
    __slots__ = (
        "asked_at",
        "begin_by",
        "ended",
        "entry",
        "has_slot",
        "interrupt",
        "lease",
        "leased",
        "progress",
        "report",
        "result",
        "saw_stop",
        "source",
        "stop",
        "task",
        "will_retry",
        "worker",
    )

    task: AnyTask
    result: TaskResult[Any]
    report: finish.Report
    # These three are on the monotonic clock.
    begin_by: float
    asked_at: float  # To stop.
    ended: float
    entry: int  # Its place in the supervisor's record.

    def __init__(self, lease: Lease, source: Source, worker: str) -> None:
        self.lease, self.source, self.worker = lease, source, worker
        self.has_slot = True  # Until its task and its receivers have returned.
        self.leased = time.monotonic()
        self.stop: str | None = None
        self.saw_stop = False  # The task itself did.
        self.progress: Reported | None = None
        self.will_retry = lease.will_retry
        self.interrupt: Callable[[Run], None] | None = None

    def renew(self, renewal: finish.Renewal) -> None:
        self.will_retry = renewal.will_retry  # First: a stop may end the task at once.
        if renewal.stop:
            self.ask_to_stop(renewal.stop)

    def ask_to_stop(self, reason: str) -> None:
        if self.stop is None:
            self.asked_at, self.stop = time.monotonic(), reason
            if self.interrupt:
                self.interrupt(self)

    def find_task(self, alias: str) -> bool:
        """Returns whether the task is async, or raises."""
        lease = self.lease
        self.task, is_async = _task_for(
            lease.task, alias, self.source.queue, lease.priority, lease.run_after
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
            log_failure(self.lease.id, self.lease.task, self.stop or "overdue", "It was stopped.")

    def give_back(self) -> None:
        self._end({"id": self.lease.id, "attempt": self.lease.attempt, "unbegun": True})

    def send_given_back(self) -> None:
        """For the receivers that heard it start."""
        self._set_status(TaskResultStatus.READY)
        self.send_finished()

    def fail(self, cause: BaseException) -> None:
        """Its task, or a receiver, has raised. A `Snooze` is no failure."""
        if isinstance(cause, Snooze):
            self._snooze(cause.seconds)
            return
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

        stopped = self._note_deadlines() or self.stop
        if hasattr(self, "result"):
            if not (stopped or options.is_retried(self.task, cause)):
                self.report["final"], self.will_retry = True, False
            self.result.errors.append(results.task_error(dict(error)))
            self._set_status(self._status_after_failure())
        log_failure(self.lease.id, self.lease.task, self.stop or kind, error["message"])

    def _snooze(self, seconds: float) -> None:
        self._end({"id": self.lease.id, "attempt": self.lease.attempt, "snooze": seconds})
        stopped = self._note_deadlines() or self.stop
        self._set_status(self._status_after_failure() if stopped else TaskResultStatus.READY)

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
