"""The activity-dispatch routes for several queues at once."""

from datetime import datetime

from ninja import Router
from pydantic import Field
from typing_extensions import TypedDict

from queues.api import auth, fields
from queues.api.control import holds
from queues.api.control.pauses import Pause, Resume, refuse_fields_in_query
from queues.api.control.unknown_names import UnknownName
from queues.api.requests import Request
from queues.controls import several
from queues.controls.pauses import Outcome
from queues.errors import Invalid
from queues.reports.holds import Holds
from queues.reports.names import unknown_names
from queues.reports.queues import overview_under

router = Router(tags=["Pause and resume"], auth=auth.OPERATOR)


class Several(fields.Body):
    task_queues: list[fields.QueueName] = Field(
        min_length=1, max_length=several.MOST_QUEUES, examples=[["mail", "payments"]]
    )


class PauseSeveral(Several, Pause):
    pass


class ResumeSeveral(Several, Resume):
    pass


class QueueOutcome(TypedDict):
    task_queue: str
    outcome: Outcome
    holds: list[holds.Hold]
    stopped: bool
    drained: bool
    progress: str | None
    known: bool
    unknown_name: UnknownName | None


class Outcomes(TypedDict):
    namespace: str
    message: str
    task_queues: list[QueueOutcome]  # By name.
    server_time: datetime


@router.post("/activity-dispatch/pause", response=Outcomes)
def pause_several(request: Request, body: PauseSeveral) -> Outcomes:
    """Pause all of these queues, or none. Each gets a pause of its own."""
    refuse_fields_in_query(request, body)
    result = several.pause_queues(
        request.auth.principal,
        request.auth.namespace,
        body.task_queues,
        seconds=body.duration_seconds,
        reason=body.reason or "",
        key=body.key_or_default,
    )
    return _answer(request, result)


@router.post("/activity-dispatch/resume", response=Outcomes)
def resume_several(request: Request, body: ResumeSeveral) -> Outcomes:
    """End the pause with this key on all of these queues, or on none."""
    refuse_fields_in_query(request, body)
    if body.limits:
        raise Invalid("limits", "Limits belong to one queue. Set them first, or resume each alone.")
    principal, namespace = request.auth.principal, request.auth.namespace
    result = several.resume_queues(
        principal,
        namespace,
        body.task_queues,
        key=body.key_or_default,
        reason=body.reason or "",
        trial=body.trial,
    )
    return _answer(request, result)


def _answer(request: Request, result: several.Result) -> Outcomes:
    principal, namespace = request.auth.principal, request.auth.namespace
    # The holds as the control left them, so that they agree with its outcomes.
    read = overview_under(principal, Holds(result.at, result.holds, []), namespace, result.outcomes)
    unknown: dict[str, UnknownName] = {
        found.name: {"near": found.near, "message": found.message}
        for found in unknown_names(principal, read)
    }
    return {
        "namespace": namespace,
        "message": result.message,
        "task_queues": [
            {
                "task_queue": queue.name,
                "outcome": result.outcomes[queue.name],
                "holds": holds.listed(queue.holds, queue.stopped),
                "stopped": queue.stopped,
                "drained": queue.drained,
                "progress": queue.progress,
                "known": queue.known,
                "unknown_name": unknown.get(queue.name),
            }
            for queue in read.queues
        ],
        "server_time": result.at,
    }
