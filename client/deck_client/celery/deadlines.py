"""Stops a task from beginning after its start time has passed.

A pool that seems to have room may not: its process may be about to be replaced, or be frozen.
Only the process that would run the task can tell.
"""

import logging
from collections.abc import Callable
from math import inf
from time import monotonic
from types import MethodType
from typing import Any

from celery.worker import state
from celery.worker.request import Request
from kombu.serialization import registry

log = logging.getLogger("deck_client.celery")

TOO_LATE = "too late"  # In place of the tuple that Celery's tracer returns.


def keep_deadlines(pool: Any, on_late: Callable[[Request], None]) -> None:
    """A request that misses its `deck_start_by` goes to `on_late`, on any thread, unstarted."""
    on_apply = pool.on_apply

    def apply(target: Any, args: Any, *more: Any, **options: Any) -> Any:
        request: Any = getattr(options.get("accept_callback"), "__self__", None)
        deadline = getattr(request, "deck_start_by", inf)
        if deadline == inf:
            return on_apply(target, args, *more, **options)
        accept, finish = options["accept_callback"], options["callback"]

        def accepted(_: Request, pid: int, at: float) -> None:
            request.deck_pid = pid
            if at <= deadline:  # Accepting may acknowledge the message.
                accept(pid, at)

        def finished(result: Any) -> Any:
            return on_late(request) if result == TOO_LATE else finish(result)

        options |= {"accept_callback": MethodType(accepted, request), "callback": finished}
        return on_apply(_run_by, (deadline, target, *args), *more, **options)

    pool.on_apply = apply


def sent_again(request: Request) -> bool:
    """For one that was acknowledged a moment before it was late. As a retry does, but uncharged."""
    queue = request.deck_queue
    try:
        copy = request.task.signature_from_request(request._context, queue=queue)
        serializer = registry.type_to_name[request.content_type]
        copy.apply_async(exchange="", routing_key=queue, serializer=serializer)
    except Exception:
        log.exception("Deck could not send %s again, so it starts late.", request.id)
        return False
    state.task_ready(request)
    return True


def _run_by(deadline: float, target: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A machine's processes share the monotonic clock."""
    return target(*args, **kwargs) if monotonic() <= deadline else TOO_LATE
