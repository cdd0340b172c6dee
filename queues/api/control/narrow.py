"""Pausing and limiting one task or one group, across a namespace's queues."""

from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from ninja import Router
from pydantic import ConfigDict, create_model
from typing_extensions import TypedDict

from queues import names
from queues.api import auth, fields
from queues.api.control import holds, unknown_names
from queues.api.control.pauses import Pause, Resume, pause_as_asked, resume_as_asked
from queues.api.requests import Request
from queues.controls import pauses
from queues.controls.limits import set_limits
from queues.db.targets import Target
from queues.limits import NARROW_LIMITS, fields_of
from queues.reports.holds import holds_in
from queues.reports.narrow import NarrowState, narrow_state, narrow_states, uncovered, waiting
from queues.reports.narrow_names import unknown_narrow_name

router = Router(tags=["Tasks and groups"], auth=auth.OPERATOR)

TASK, GROUP = "/tasks/{path:task}", "/groups/{path:group}"


class Entry(TypedDict):
    kind: Literal["task", "group"]
    name: str
    visible_name: str
    summary: str
    holds: list[holds.Hold]  # Its own, and the whole namespace's.
    stopped: bool
    drained: bool
    progress: str | None
    running: int
    limits: dict[str, int | None]
    limits_in_words: dict[str, str]


class TaskOrGroup(Entry):
    namespace: str
    waiting: int
    caveat: str | None  # Which of the namespace's engines this does not reach.
    known: bool
    unknown_name: unknown_names.UnknownName | None
    server_time: datetime


class AfterChange(TaskOrGroup):
    outcome: str
    message: str


class _LimitChanges(fields.Body):
    # Kept, so that a limit which only a queue has is refused and not ignored.
    model_config = ConfigDict(extra="allow")

    reason: fields.Reason = None


def _changes(kind: str) -> Any:
    declared: dict[str, Any] = dict.fromkeys(
        fields_of(NARROW_LIMITS[kind]), (fields.OptionalInteger, None)
    )
    return create_model(f"{kind.title()}LimitChanges", __base__=_LimitChanges, **declared)


TaskLimitChanges: Any = _changes("task")
GroupLimitChanges: Any = _changes("group")


@router.get(f"{TASK}/activity-dispatch", response=TaskOrGroup)
def read_task_dispatch(request: Request, task: fields.Name) -> TaskOrGroup:
    """What holds the task, and whether it has drained in every queue."""
    return _answer(request, Target(request.auth.namespace, task=task))


@router.post(f"{TASK}/activity-dispatch/pause", response=AfterChange)
def pause_task(request: Request, task: fields.Name, body: Pause) -> AfterChange:
    """Once this returns, Deck leases no job of the task. Gated workers are not covered."""
    return _after(request, pause_as_asked(request, Target(request.auth.namespace, task=task), body))


@router.post(f"{TASK}/activity-dispatch/resume", response=AfterChange)
def resume_task(request: Request, task: fields.Name, body: Resume) -> AfterChange:
    """End the task's pause with this key, and no other."""
    target = Target(request.auth.namespace, task=task)
    return _after(request, resume_as_asked(request, target, body))


@router.get(f"{TASK}/limits", response=TaskOrGroup, auth=auth.VIEWER)
def read_task_limits(request: Request, task: fields.Name) -> TaskOrGroup:
    """A null limit is not set."""
    return _answer(request, Target(request.auth.namespace, task=task))


@router.patch(f"{TASK}/limits", response=AfterChange)
def change_task_limits(request: Request, task: fields.Name, body: TaskLimitChanges) -> AfterChange:
    """A field that is left out stays as it is, and null clears it."""
    return _limit(request, Target(request.auth.namespace, task=task), body)


@router.get(f"{GROUP}/activity-dispatch", response=TaskOrGroup)
def read_group_dispatch(request: Request, group: fields.Name) -> TaskOrGroup:
    """What holds the group, and whether it has drained in every queue."""
    return _answer(request, Target(request.auth.namespace, group=group))


@router.post(f"{GROUP}/activity-dispatch/pause", response=AfterChange)
def pause_group(request: Request, group: fields.Name, body: Pause) -> AfterChange:
    """Once this returns, Deck leases no job of the group."""
    target = Target(request.auth.namespace, group=group)
    return _after(request, pause_as_asked(request, target, body))


@router.post(f"{GROUP}/activity-dispatch/resume", response=AfterChange)
def resume_group(request: Request, group: fields.Name, body: Resume) -> AfterChange:
    """End the group's pause with this key, and no other."""
    target = Target(request.auth.namespace, group=group)
    return _after(request, resume_as_asked(request, target, body))


@router.get(f"{GROUP}/limits", response=TaskOrGroup, auth=auth.VIEWER)
def read_group_limits(request: Request, group: fields.Name) -> TaskOrGroup:
    """With a null `max_workers`, each job keeps to the limit that it was enqueued with."""
    return _answer(request, Target(request.auth.namespace, group=group))


@router.patch(f"{GROUP}/limits", response=AfterChange)
def change_group_limits(
    request: Request, group: fields.Name, body: GroupLimitChanges
) -> AfterChange:
    """`max_workers` wins over the limit that its jobs were enqueued with. Null clears it."""
    return _limit(request, Target(request.auth.namespace, group=group), body)


def listed(request: Request) -> list[Entry]:
    """Those that have a pause or a limit."""
    principal, namespace = request.auth.principal, request.auth.namespace
    states = narrow_states(principal, holds_in(principal, [namespace]), namespace)
    return list(map(_entry, states.values()))


def _limit(request: Request, target: Target, body: _LimitChanges) -> AfterChange:
    changes = body.model_dump(exclude_unset=True, exclude={"reason"})
    result = set_limits(request.auth.principal, target, changes, reason=body.reason or "")
    outcome = "changed" if result.changed else "unchanged"
    return {**_answer(request, target), "outcome": outcome, "message": result.message}


def _after(request: Request, result: pauses.Result) -> AfterChange:
    # With the holds as the control left them, so that they agree with its outcome.
    state = replace(
        narrow_state(request.auth.principal, result.target),
        at=result.at,
        on_namespace=[hold for hold in result.holds if hold.on_namespace],
        pauses=[hold for hold in result.holds if hold.is_narrow],
    )
    answer = _answer(request, result.target, state)
    return {**answer, "outcome": result.outcome, "message": result.message}


def _answer(request: Request, target: Target, state: NarrowState | None = None) -> TaskOrGroup:
    principal = request.auth.principal
    state = state or narrow_state(principal, target)
    unknown = unknown_narrow_name(principal, target)
    return {
        "namespace": target.namespace,
        **_entry(state),
        "waiting": waiting(principal, target),
        "caveat": uncovered(principal, target.namespace) or None,
        "known": unknown is None,
        "unknown_name": unknown_names.shown(unknown),
        "server_time": state.at,
    }


def _entry(state: NarrowState) -> Entry:
    return {
        "kind": "task" if state.target.task else "group",
        "name": state.target.name,
        "visible_name": names.visible(state.target.name),
        "summary": state.summary,
        "holds": holds.listed(state.holds, state.stopped),
        "stopped": state.stopped,
        "drained": state.drained,
        "progress": state.progress,
        "running": state.running,
        "limits": state.limits.by_field(),
        "limits_in_words": {line.label: line.text for line in state.limit_lines},
    }
