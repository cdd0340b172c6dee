"""Counts how tasks end, from what the pool tells the worker's main process."""

import logging
import re
from collections.abc import Callable
from time import monotonic
from typing import Any

from billiard.einfo import ExceptionWithTraceback  # type: ignore[import-untyped]
from celery.exceptions import Ignore, Retry, Terminated, TimeLimitExceeded, WorkerLostError
from celery.utils.serialization import UnpickleableExceptionWrapper
from celery.worker.request import Request

from deck_client.gate.totals import FAILED, RETRIED, SUCCEEDED, Error, Totals

log = logging.getLogger("deck_client.celery")

# Celery writes a task's arguments into the message of MaxRetriesExceededError.
# They may take several lines, and another error may quote that message. `{}` is Celery's source.
ARGUMENTS = re.compile(
    r"(Can\\*'t retry (?!{})[^\n]*?\]) args:.*?(?=\n\n(?:During handling|The above) |\Z)",
    re.DOTALL,
)


def count_outcomes(pool: Any, totals: Totals) -> None:
    """Celery's signals would not do: the prefork pool sends them in its children."""
    apply_async = pool.apply_async

    def apply(*arguments: Any, **options: Any) -> Any:
        request = getattr(options.get("accept_callback"), "__self__", None)
        if getattr(request, "deck_queue", None):
            attempt = _Attempt(totals, request, options.copy())
            options["callback"] = attempt.returned
            options["error_callback"] = attempt.failed
            options["timeout_callback"] = attempt.timed_out
        return apply_async(*arguments, **options)

    pool.apply_async = apply


class _Attempt:
    __slots__ = ("_began", "_callbacks", "_counted", "_request", "_totals")

    def __init__(self, totals: Totals, request: Request, callbacks: dict[str, Any]) -> None:
        self._totals, self._request, self._callbacks = totals, request, callbacks
        self._began = monotonic()
        self._counted = False  # the prefork pool tells of a time limit twice

    def returned(self, result: Any, **options: Any) -> Any:
        callback = self._callbacks["callback"]
        if isinstance(result, tuple) and not result[0]:
            self._add(SUCCEEDED)
            return callback(result, **options)
        info = result[1] if isinstance(result, tuple) else result
        return self._ended_by(info, lambda: callback(result, **options))

    def failed(self, info: Any, **options: Any) -> Any:
        return self._ended_by(info, lambda: self._callbacks["error_callback"](info, **options))

    def timed_out(self, soft: bool, timeout: float) -> Any:
        callback = self._callbacks["timeout_callback"]
        if soft:  # the task may yet catch it
            return callback(soft, timeout)
        return self._ended_by(TimeLimitExceeded(timeout), lambda: callback(soft, timeout))

    def _ended_by(self, info: Any, tell_celery: Callable[[], Any]) -> Any:
        """Many settings decide whether the message is requeued, so this watches Celery decide."""
        request, requeued = self._request, False
        reject = request.on_reject

        def on_reject(logger: Any, errors: Any, requeue: bool) -> Any:
            nonlocal requeued
            requeued = requeue
            return reject(logger, errors, requeue)

        request.on_reject = on_reject
        try:
            return tell_celery()
        finally:
            request.on_reject = reject
            if not self._counted:
                self._counted = True
                try:
                    self._count(info, requeued)
                except Exception:
                    log.exception("The gate could not count how %s ended.", request.name)

    def _count(self, info: Any, requeued: bool) -> None:
        request = self._request
        raised = info if isinstance(info, BaseException) else _raised(info)
        if isinstance(raised, Terminated):  # revoked
            return
        if isinstance(raised, Ignore):  # as when a task replaces itself
            self._add(SUCCEEDED)
            return
        retried = requeued or isinstance(raised, Retry) or _retried_when_lost(request, raised)
        outcome = RETRIED if retried else FAILED
        if isinstance(raised, Retry) and not isinstance(raised.exc, BaseException):
            # With no error, the task has only asked to run later. That trips no breaker.
            self._totals.add(request.deck_queue, outcome, request.name, _error(raised, info))
        else:
            self._add(outcome, _error(raised, info))

    def _add(self, outcome: str, error: Error | None = None) -> None:
        request = self._request
        self._totals.ended(
            request.deck_queue, outcome, request.name, error, job=request.id, began=self._began
        )


def _raised(info: Any) -> BaseException:
    """It is wrapped until it has crossed from a child process."""
    wrapped = isinstance(info.exception, ExceptionWithTraceback)
    raised: BaseException = info.exception.exc if wrapped else info.exception
    return raised


def _retried_when_lost(request: Request, raised: BaseException) -> bool:
    task = request.task
    if not (isinstance(raised, WorkerLostError) and getattr(task, "retry_on_worker_lost", False)):
        return False
    return task.max_retries is None or request.request_dict.get("retries", 0) < task.max_retries


def _error(raised: Any, info: Any) -> Error:
    traceback = getattr(info, "traceback", "")
    if isinstance(raised, Retry) and isinstance(raised.exc, BaseException):
        error = Error.of(raised := raised.exc, traceback)
    else:  # Celery may have replaced it with one that can be pickled.
        error = Error.of(raised, traceback, getattr(info, "type", None))
    kind = error.type
    if isinstance(raised, UnpickleableExceptionWrapper):
        kind = f"{raised.exc_module}.{raised.exc_cls_name}"
    return Error(kind, ARGUMENTS.sub(r"\1", error.message), ARGUMENTS.sub(r"\1", traceback))
