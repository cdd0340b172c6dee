from typing import Any

from ninja import Router

from queues.api import auth, fields
from queues.api.control import unknown_names
from queues.api.requests import Request
from queues.controls import windows as controls
from queues.db.targets import Target
from queues.errors import Invalid
from queues.reports import windows as reports
from queues.schedules import parsing
from queues.schedules.preview import preview
from queues.schedules.schedule import Occurrence

router = Router(tags=["Maintenance windows"], auth=auth.OPERATOR)


class AddBody(fields.Body):
    task_queue: fields.OptionalQueueName = None
    all_queues: bool = False
    time_zone: fields.Name
    start: fields.OptionalName = None
    cron: fields.OptionalName = None
    until: fields.OptionalName = None
    duration: fields.OptionalName = None
    reason: fields.Reason = None


@router.get("/windows", auth=auth.VIEWER)
def list_windows(request: Request) -> dict[str, Any]:
    """The namespace's windows that are open or still to come."""
    found = reports.windows(request.auth.principal, request.auth.namespace)
    return {"namespace": request.auth.namespace, "windows": list(map(_shown, found))}


@router.post("/windows")
def add_window(request: Request, body: AddBody) -> dict[str, Any]:
    """Give `task_queue` or `all_queues`, `start` or `cron`, and `until` or `duration`."""
    # A name that went missing in a script must not come to mean every queue.
    if body.all_queues == (body.task_queue is not None):
        raise Invalid("task_queue", "Give a task_queue or set all_queues, but not both.")
    schedule = parsing.parse(
        time_zone=body.time_zone,
        start=body.start or "",
        cron=body.cron or "",
        until=body.until or "",
        duration=body.duration or "",
    )
    target = Target(request.auth.namespace, body.task_queue)
    added = controls.add_window(request.auth.principal, target, schedule, body.reason or "")
    state = reports.state_of(added.window)
    outcome = "added" if added.created else "already_added"
    return {
        "outcome": outcome,
        "message": added.message,
        "warning": preview(schedule, added.window.created_at).warning,
        "window": _shown(state),
        "unknown_name": unknown_names.about(request, target),
    }


@router.delete("/windows/{window_id}")
def remove_window(request: Request, window_id: fields.Id, reason: str = "") -> dict[str, Any]:
    """It never opens again. An open occurrence runs to its end, unless its key is resumed."""
    caller = request.auth
    removed = controls.remove_window(caller.principal, caller.namespace, window_id, reason)
    state = reports.state_of(removed.window)
    return {"outcome": "removed", "message": removed.message, "window": _shown(state)}


def _shown(state: reports.WindowState) -> dict[str, Any]:
    window = state.window
    return {
        "id": window.id,
        "key": state.key,
        "task_queue": window.queue,
        "schedule": str(state.schedule),
        "time_zone": window.time_zone,
        "start": window.once_at,
        "cron": window.cron or None,
        "until": None if window.until is None else f"{window.until:%H:%M}",
        "duration_seconds": window.duration_seconds,
        "reason": window.reason or None,
        "created_at": window.created_at,
        "created_by": window.created_by,
        "removed_at": window.removed_at,
        "current": _times(state.current),
        "next": _times(state.next),
    }


def _times(occurrence: Occurrence | None) -> dict[str, Any] | None:
    if occurrence is None:
        return None
    return {"opens_at": occurrence.opens, "closes_at": occurrence.closes}
