from collections.abc import Callable
from typing import Any

from ninja import Router

from queues.access import Principal
from queues.api import auth, fields
from queues.api.requests import Request
from queues.controls import schedules as controls
from queues.reports import schedules as reports

# Not /schedules: those are the SDK's schedules of workflows, which `cluster` refuses.
router = Router(tags=["Schedules"], auth=auth.OPERATOR)


class ScheduleChange(fields.Body):
    reason: fields.Reason = None


@router.get("/task-schedules", auth=auth.VIEWER)
def list_schedules(request: Request) -> dict[str, Any]:
    """The namespace's recurring tasks, each with its last outcome and next time."""
    found = reports.schedules(request.auth.principal, request.auth.namespace)
    return {"namespace": request.auth.namespace, "schedules": list(map(_shown, found))}


@router.post("/task-schedules/{task}/run-now")
def run_now(request: Request, task: str, body: ScheduleChange) -> dict[str, Any]:
    """Enqueue one job, unless the last has yet to start. `task` is the task's whole path."""
    return _change(request, controls.run_now, task, body)


@router.post("/task-schedules/{task}/switch-off")
def switch_off(request: Request, task: str, body: ScheduleChange) -> dict[str, Any]:
    """It makes no job until it is switched on. A job that it has made already stays."""
    return _change(request, controls.switch_off, task, body)


@router.post("/task-schedules/{task}/switch-on")
def switch_on(request: Request, task: str, body: ScheduleChange) -> dict[str, Any]:
    """The occurrences that passed while it was off are not made up."""
    return _change(request, controls.switch_on, task, body)


def _change(
    request: Request,
    control: Callable[[Principal, str, str, str], controls.Result],
    task: str,
    body: ScheduleChange,
) -> dict[str, Any]:
    caller = request.auth
    result = control(caller.principal, caller.namespace, task, body.reason or "")
    return {
        "outcome": result.outcome,
        "message": result.message,
        "job_id": result.job_id,
        "schedule": _shown(reports.schedule(caller.principal, caller.namespace, task)),
    }


def _shown(state: reports.ScheduleState) -> dict[str, Any]:
    schedule, job, outcome = state.schedule, state.job, state.outcome
    off = {"at": schedule.off_at, "by": schedule.off_by, "reason": schedule.off_reason or None}
    return {
        "task": state.task,
        "task_queue": state.queue,
        "cron": state.cron.expression,
        "time_zone": state.cron.time_zone,
        "schedule": str(state.cron),
        "status": state.status,
        "dormant": state.dormant,
        "held": state.held,
        "notes": ["".join(note) for note in state.notes],
        "next_at": state.next_at,
        "skipped": schedule.skipped,
        "switched_off": off if state.off else None,
        "unfinished_job": job and _job(job.id, job.state, state.job_in_words),
        "last_outcome": outcome
        and _job(outcome.job_id, outcome.state, state.outcome_in_words, finished_at=outcome.at),
    }


def _job(job_id: int, state: str, words: list[str], **more: Any) -> dict[str, Any]:
    return {"job_id": job_id, "state": state, "message": f"Job {job_id} {''.join(words)}.", **more}
