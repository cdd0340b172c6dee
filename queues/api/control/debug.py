"""The consume-pause routes. They read and change only the pause keyed `debug`."""

from collections.abc import Sequence
from typing import Annotated

from ninja import Router
from pydantic import Field
from typing_extensions import TypedDict

from queues import conf, durations
from queues.api import auth, fields, refusals
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.controls import pauses
from queues.db.targets import Target
from queues.dispatch import holds
from queues.reports.queues import overview, queue_state

router = Router(tags=["Consume pause"], auth=auth.OPERATOR)

KEY = "debug"
LONGEST = durations.HOUR


class TimedPause(fields.Body):
    duration_seconds: Annotated[int, Field(ge=1, le=LONGEST)]


class ConsumePause(TypedDict):
    enabled: bool
    durations_seconds: list[int]
    active: bool
    resume_at_ms: int | None
    requested_seconds: int | None


@router.get("/v1/debug/consume-pause", response=ConsumePause)
def read_consume_pause(request: Request, queue: str | None = None) -> ConsumePause:
    """Without `queue`, these three routes act on the whole namespace."""
    target = request.auth.target(queue)
    return _answer(target, holds.on(target))


@router.post("/v1/debug/consume-pause", response=ConsumePause)
def consume_pause(request: Request, body: TimedPause, queue: str | None = None) -> ConsumePause:
    """Pause for a time. A repeat moves the deadline."""
    target = _served_target(request, queue)
    result = pauses.pause(request.auth.principal, target, seconds=body.duration_seconds, key=KEY)
    return _answer(target, result.holds)


@router.post("/v1/debug/consume-resume", response=ConsumePause)
def consume_resume(request: Request, queue: str | None = None) -> ConsumePause:
    target = _served_target(request, queue)
    return _answer(target, pauses.resume(request.auth.principal, target, key=KEY).holds)


def _served_target(request: Request, queue: str | None) -> Target:
    _refuse_misplaced_queue(request)
    principal, target = request.auth.principal, request.auth.target(queue)
    if not conf.consume_pause_enabled():
        message = "Consume pause is disabled. Set DECK_CONSUME_PAUSE_ENABLED=true to enable it."
        raise Refusal(403, "consume_pause_disabled", message, error=message)
    if queue is None:
        states = overview(principal, target.namespace).queues
    else:
        states = [queue_state(principal, target)]
    if not any(state.live_workers for state in states):
        where = "this namespace" if queue is None else "this queue"
        raise Refusal(503, "no_live_worker", f"No live worker serves {where}.")
    return target


def _refuse_misplaced_queue(request: Request) -> None:
    """Ignoring it would act on every queue, and the answer does not name its target."""
    in_body = request.json if isinstance(request.json, dict) else {}
    if "task_queue" in request.GET or in_body.keys() & {"queue", "task_queue"}:
        raise refusals.invalid({"queue": ["Name the queue in the address, as ?queue=NAME."]})


def _answer(target: Target, found: Sequence[holds.Hold]) -> ConsumePause:
    own = holds.with_key(found, target.queue, KEY)
    return {
        "enabled": conf.consume_pause_enabled(),
        "durations_seconds": [preset for preset in conf.pause_durations() if preset <= LONGEST],
        "active": own is not None,
        "resume_at_ms": int(own.deadline.timestamp() * 1000) if own and own.deadline else None,
        "requested_seconds": own.duration_seconds if own else None,
    }
