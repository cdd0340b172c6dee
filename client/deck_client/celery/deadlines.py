"""Stops a task from beginning after its start time has passed.

A pool that seems to have room may not: its process may be about to be replaced, or be frozen.
Only the process that would run the task can tell.

One reading of the clock, taken as the pool accepts a task, decides both whether its message is
acknowledged and whether it runs. A second could turn down a task that the broker no longer has.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from math import inf
from time import monotonic
from types import MethodType
from typing import Any

from celery.worker.request import Request

TOO_LATE = "too late"  # In place of the tuple that Celery's tracer returns.

# Each thread and greenlet has its own.
_accepted_at: ContextVar[float] = ContextVar("accepted_at", default=-inf)


def keep_deadlines(pool: Any, on_late: Callable[[Request], None]) -> None:
    """A request that misses its `deck_start_by` goes to `on_late`, on any thread.

    It is then neither started nor acknowledged, so the broker still has its message.
    """
    on_apply = pool.on_apply

    def apply(target: Any, args: Any, *more: Any, **options: Any) -> Any:
        request: Any = getattr(options.get("accept_callback"), "__self__", None)
        deadline = getattr(request, "deck_start_by", inf)
        if deadline == inf:
            return on_apply(target, args, *more, **options)
        accept, finish = options["accept_callback"], options["callback"]

        def accepted(_: Request, pid: int, at: float) -> None:
            request.deck_pid = pid
            _accepted_at.set(at)
            if at <= deadline:  # Accepting may acknowledge the message.
                accept(pid, at)

        def finished(result: Any) -> Any:
            return on_late(request) if result == TOO_LATE else finish(result)

        options |= {"accept_callback": MethodType(accepted, request), "callback": finished}
        return on_apply(_run_by, (deadline, target, *args), *more, **options)

    pool.on_apply = apply


def share_acceptance_times(pool: Any) -> None:
    """Call it before the pool starts. A prefork process would tell only its parent the time."""
    if not pool.uses_semaphore:  # The others accept a task where they run it.
        return

    class Pool(pool.Pool):  # type: ignore[misc]
        def WorkerProcess(self, worker: Any) -> Any:
            process = super().WorkerProcess(worker)
            process._target = partial(_work, worker)  # A spawned process has to unpickle it.
            return process

    pool.Pool = Pool


def _work(worker: Any) -> None:
    """Billiard's loop calls `now` once for each task, as it accepts it."""
    worker.workloop = partial(worker.workloop, now=_note_acceptance)
    worker()


def _note_acceptance() -> float:
    _accepted_at.set(at := monotonic())
    return at


def _run_by(deadline: float, target: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A machine's processes share the monotonic clock."""
    return target(*args, **kwargs) if _accepted_at.get() <= deadline else TOO_LATE
