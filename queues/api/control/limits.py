from typing import Any, cast

from ninja import Router
from pydantic import StrictBool

from queues import conf
from queues.api import auth, fields
from queues.api.control import holds
from queues.api.requests import Request
from queues.controls import limits
from queues.reports.queues import queue_state

router = Router(tags=["Limits"])

PATH = "/task-queues/{path:task_queue}/limits"


class LimitChanges(fields.Body):
    max_workers: fields.OptionalInteger = None
    zombie_timeout_seconds: fields.OptionalInteger = None
    max_attempts: fields.OptionalInteger = None
    rate_limit: fields.OptionalInteger = None
    rate_period_seconds: fields.OptionalInteger = None
    active: StrictBool | None = None
    reason: fields.Reason = None


@router.get(PATH, auth=auth.VIEWER)
def read_limits(request: Request, task_queue: fields.QueueName) -> dict[str, Any]:
    """A null limit means that the one in `defaults` applies."""
    state = queue_state(request.auth.principal, request.auth.target(task_queue))
    return {
        "namespace": request.auth.namespace,
        "task_queue": task_queue,
        **state.limits.limits(),
        "defaults": {"zombie_timeout_seconds": conf.zombie_timeout(), "max_attempts": 1},
        "offers_limits": state.offers_limits,
        "known": state.known,
        "holds": holds.listed(state.holds),
        "server_time": state.at,
    }


@router.patch(PATH, auth=auth.OPERATOR)
def change_limits(
    request: Request, task_queue: fields.QueueName, body: LimitChanges
) -> dict[str, Any]:
    """A field that is left out stays as it is, and null clears it.

    `rate_period_seconds` is 1, 60 or 3600.
    """
    changes = cast(limits.Limits, body.model_dump(exclude_unset=True, exclude={"reason"}))
    result = limits.set_limits(
        request.auth.principal, request.auth.target(task_queue), changes, reason=body.reason or ""
    )
    outcome = "changed" if result.changed else "unchanged"
    return read_limits(request, task_queue) | result.queue.limits() | {"outcome": outcome}
