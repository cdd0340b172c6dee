"""The activity-dispatch routes, for one queue and for a whole namespace."""

from datetime import datetime
from typing import Annotated, NotRequired

from ninja import Router
from pydantic import Field, StrictBool
from typing_extensions import TypedDict

from queues import conf, names
from queues.api import auth, fields, refusals
from queues.api.control import holds, unknown_names
from queues.api.control.limits import LimitsOnResume, asked_for
from queues.api.requests import Request
from queues.controls import pauses
from queues.db.targets import Target
from queues.reports.last_pauses import last_pauses
from queues.reports.queues import overview, queue_state

router = Router(tags=["Pause and resume"], auth=auth.OPERATOR)

QUEUE = "/task-queues/{path:task_queue}/activity-dispatch"
NAMESPACE = "/namespaces/{namespace}/activity-dispatch"

Seconds = Annotated[int | None, Field(ge=1, le=conf.LONGEST_PAUSE), fields.WHOLE]


class Keyed(fields.Body):
    # Blank is refused, not read as the default: a script's unset variable must not lift a
    # colleague's pause.
    key: str | None = Field(None, description="Names the pause.", examples=[names.DEFAULT_KEY])

    @property
    def key_or_default(self) -> str:
        return names.DEFAULT_KEY if self.key is None else self.key


class Resume(Keyed):
    trial: StrictBool | None = Field(
        None, description="True resumes on trial, false ends a trial, and null leaves one as it is."
    )
    reason: fields.AnyReason = Field(None, examples=["the vendor is back"])
    limits: LimitsOnResume | None = Field(
        None, description="Set in the same commit, if a pause ends.", examples=[None]
    )


class Pause(Keyed):
    reason: fields.Reason = Field(None, examples=["vendor outage"])
    duration_seconds: Seconds = Field(None, description="Null is until resumed.", examples=[900])


class Dispatch(TypedDict):
    namespace: str
    task_queue: str | None
    outcome: NotRequired[pauses.Outcome]
    message: NotRequired[str]  # The outcome, in words.
    activity_dispatch: holds.ActivityDispatch
    holds: list[holds.Hold]
    stopped: bool  # Nothing more can start, on gated workers either.
    drained: bool
    progress: str | None  # How far the holds have taken effect, in words.
    known: bool  # It has had a job or a worker.
    unknown_name: unknown_names.UnknownName | None
    server_time: datetime


@router.get(QUEUE, response=Dispatch)
def read_queue_dispatch(request: Request, task_queue: fields.QueueName) -> Dispatch:
    """What holds the queue, and whether it has drained."""
    return _answer(request, request.auth.target(task_queue))


@router.post(f"{QUEUE}/pause", response=Dispatch)
def pause_queue(request: Request, task_queue: fields.QueueName, body: Pause) -> Dispatch:
    """Once this returns, Deck leases no job from the queue. Running jobs go on."""
    return _pause(request, request.auth.target(task_queue), body)


@router.post(f"{QUEUE}/resume", response=Dispatch)
def resume_queue(request: Request, task_queue: fields.QueueName, body: Resume) -> Dispatch:
    """End the pause with this key, and no other. `holds` lists what remains."""
    return _resume(request, request.auth.target(task_queue), body)


@router.get(NAMESPACE, response=Dispatch)
def read_namespace_dispatch(request: Request, namespace: str) -> Dispatch:
    """What holds the whole namespace, and whether every queue in it has drained."""
    return _answer(request, request.auth.target())


@router.post(f"{NAMESPACE}/pause", response=Dispatch)
def pause_namespace(request: Request, namespace: str, body: Pause) -> Dispatch:
    """Hold every queue, including those that appear later."""
    return _pause(request, request.auth.target(), body)


@router.post(f"{NAMESPACE}/resume", response=Dispatch)
def resume_namespace(request: Request, namespace: str, body: Resume) -> Dispatch:
    """Queues that have holds of their own stay held."""
    return _resume(request, request.auth.target(), body)


def _pause(request: Request, target: Target, body: Pause) -> Dispatch:
    return _answer(request, target, pause_as_asked(request, target, body))


def _resume(request: Request, target: Target, body: Resume) -> Dispatch:
    return _answer(request, target, resume_as_asked(request, target, body))


def pause_as_asked(request: Request, target: Target, body: Pause) -> pauses.Result:
    refuse_fields_in_query(request, body)
    return pauses.pause(
        request.auth.principal,
        target,
        seconds=body.duration_seconds,
        reason=body.reason or "",
        key=body.key_or_default,
    )


def resume_as_asked(request: Request, target: Target, body: Resume) -> pauses.Result:
    refuse_fields_in_query(request, body)
    return pauses.resume(
        request.auth.principal,
        target,
        key=body.key_or_default,
        reason=body.reason or "",
        limits=body.limits and asked_for(body.limits),
        trial=body.trial,
    )


def refuse_fields_in_query(request: Request, body: Keyed) -> None:
    """Ignoring `?key=deploy` would end a colleague's pause in place of the script's."""
    ignored = {"reason"} if isinstance(body, Resume) else set()  # See `fields.AnyReason`.
    if misplaced := [n for n in type(body).model_fields if n in request.GET and n not in ignored]:
        message = "Send {} in the JSON body, not in the address."
        raise refusals.invalid({name: [message.format(name)] for name in misplaced})


def _answer(request: Request, target: Target, result: pauses.Result | None = None) -> Dispatch:
    if target.queue is None:
        whole = overview(request.auth.principal, target.namespace)
        at, found = whole.at, whole.namespace_holds
        stopped, drained, progress = whole.stopped, whole.drained, whole.progress
        known = any(state.known for state in whole.queues)
    else:
        state = queue_state(request.auth.principal, target)
        at, found, known = state.at, state.holds, state.known
        stopped, drained, progress = state.stopped, state.drained, state.progress
    if result:  # As the control left them, so that they agree with its outcome.
        at, found = result.at, result.holds
    last = None
    if not holds.pauses_among(found):
        last = last_pauses(target.namespace, [target.queue], at).get(target.queue)
    answer: Dispatch = {
        "namespace": target.namespace,
        "task_queue": target.queue,
        "activity_dispatch": holds.activity_dispatch(target.queue, found, last),
        "holds": holds.listed(found, stopped),
        "stopped": stopped and bool(found),
        "drained": drained and bool(found),
        "progress": progress if found else None,
        "known": known,
        "unknown_name": None if known else unknown_names.about(request, target),
        "server_time": at,
    }
    if result:
        answer["outcome"], answer["message"] = result.outcome, result.message
    return answer
