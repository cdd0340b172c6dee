from typing import Annotated, Any

from ninja import Router
from pydantic import BaseModel, ConfigDict, Field, StrictBool, create_model

from queues.api import auth, fields
from queues.api.control import holds, unknown_names
from queues.api.requests import Request
from queues.controls.limits import set_limits
from queues.limits import BREAKER, LIMIT_FIELDS, LIMITS, ByField, Duration
from queues.reports.queue_state import QueueState
from queues.reports.queues import queue_state

router = Router(tags=["Limits"])

PATH = "/task-queues/{path:task_queue}/limits"


class Breaker(fields.Body):
    failures: Annotated[int, fields.WHOLE] = Field(description="Jobs that fail in a row.")
    cool_down_seconds: Annotated[
        int | None, Field(ge=1, le=BREAKER.longest_cool_down), fields.WHOLE
    ] = Field(None, description="Left out, it stays as it is, or is 60.")


_FIELDS: dict[str, Any] = {
    **{name: (fields.OptionalInteger, None) for name in LIMIT_FIELDS if name != BREAKER.cool_down},
    # The control's own message would give the range with units, which these fields do not take.
    **{
        limit.name: (
            Annotated[int | None, Field(ge=limit.least, le=limit.most), fields.WHOLE],
            None,
        )
        for limit in LIMITS
        if isinstance(limit, Duration)
    },
    BREAKER.name: (Breaker | None, None),
    "active": (StrictBool | None, None),
}
LimitChanges: Any = create_model(
    "LimitChanges", __base__=fields.Body, reason=(fields.Reason, None), **_FIELDS
)
# With a misspelt limit ignored, the backlog would start at full speed.
LimitsOnResume: Any = create_model(
    "LimitsOnResume", __config__=ConfigDict(extra="forbid"), **_FIELDS
)


@router.get(PATH, auth=auth.VIEWER)
def read_limits(request: Request, task_queue: fields.QueueName) -> dict[str, Any]:
    """A null limit means that the one in `defaults` applies."""
    return _answer(request, queue_state(request.auth.principal, request.auth.target(task_queue)))


@router.patch(PATH, auth=auth.OPERATOR)
def change_limits(
    request: Request, task_queue: fields.QueueName, body: LimitChanges
) -> dict[str, Any]:
    """A field that is left out stays as it is, and null clears it.

    `rate_period_seconds` is 1, 60 or 3600.
    """
    principal, target = request.auth.principal, request.auth.target(task_queue)
    result = set_limits(principal, target, asked_for(body), reason=body.reason or "")
    state = queue_state(principal, target)
    state.limits = result.limits  # As the control left them, so that they agree with its outcome.
    outcome = "changed" if result.changed else "unchanged"
    return _answer(request, state) | {"outcome": outcome, "message": result.message}


def asked_for(body: BaseModel) -> ByField:
    changes = body.model_dump(exclude_unset=True, exclude={"reason"})
    if breaker := changes.get(BREAKER.name):
        changes[BREAKER.name] = breaker["failures"]
        if "cool_down_seconds" in breaker:
            changes[BREAKER.cool_down] = breaker["cool_down_seconds"]
    return changes


def shown(values: ByField) -> dict[str, Any]:
    """A queue's limits, with the breaker's two fields as one object."""
    limits = dict(values)
    failures, cool_down = limits[BREAKER.name], limits.pop(BREAKER.cool_down)
    limits[BREAKER.name] = failures and {"failures": failures, "cool_down_seconds": cool_down}
    return limits


def effect(state: QueueState) -> dict[str, Any]:
    """What the limits do on the queue's gated workers."""
    progress = state.limit_progress
    return {
        # Release 0.1's deckctl shows the limits as in force unless this is false.
        "offers_limits": state.stores_jobs or not state.gates_without_limits,
        "limit_progress": progress
        and {
            "in_force": progress.in_force,
            "not_in_force": [limit.name for limit in progress.not_in_force],
            "unconfirmed": [gate.worker.name for gate in progress.unconfirmed],
            "not_enforcing": [gate.worker.name for gate in progress.not_enforcing],
            "message": progress.message,
        },
    }


def _answer(request: Request, state: QueueState) -> dict[str, Any]:
    unsaid = "" if state.limit_progress else state.limits_warning
    if state.limits.breaker:
        unsaid = f"{unsaid} {state.breaker_warning}".strip()
    return {
        "namespace": state.namespace,
        "task_queue": state.name,
        **shown(state.limits.by_field()),
        "defaults": {limit.name: limit.default() for limit in LIMITS if limit.default},
        **effect(state),
        "limits_in_words": {line.label: line.text for line in state.limit_lines},
        "caveat": " ".join(filter(None, [state.limits_caveat, unsaid])) or None,
        "known": state.known,
        "unknown_name": unknown_names.about(request, state),
        "holds": holds.listed(state.holds, state.stopped),
        "server_time": state.at,
    }
