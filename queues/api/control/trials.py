"""What is on trial, and ending a trial."""

from datetime import datetime
from typing import Any

from ninja import Router
from typing_extensions import TypedDict

from queues.api import auth, fields
from queues.api.requests import Request
from queues.controls.trials import end_trial
from queues.db.targets import Target
from queues.errors import Invalid
from queues.limits import TRIAL_SUCCESSES
from queues.reports.trials import trials

router = Router(tags=["Trials"])


class Trial(TypedDict):
    task_queue: str | None
    task: str | None
    group: str | None
    since: datetime
    successes: int
    successes_needed: int
    pause_seconds: int  # For how long a failure would pause it.
    held: bool
    sentence: str


class EndTrial(fields.Body):
    task_queue: fields.OptionalQueueName = None
    task: fields.OptionalName = None
    group: fields.OptionalName = None
    reason: fields.Reason = None


@router.get("/trials", auth=auth.VIEWER)
def list_trials(request: Request) -> dict[str, Any]:
    """The queues, tasks and groups that run one job at a time until three succeed."""
    return {"namespace": request.auth.namespace, "trials": listed(request)}


@router.post("/trials/end", auth=auth.OPERATOR)
def end(request: Request, body: EndTrial) -> dict[str, Any]:
    """Let one queue, task or group run at its usual limits. Its pauses stay."""
    target = Target(request.auth.namespace, body.task_queue, body.task, body.group)
    if target.is_namespace:
        raise Invalid("task_queue", "Name the queue, task or group that is on trial.")
    result = end_trial(request.auth.principal, target, reason=body.reason or "")
    return {
        "namespace": target.namespace,
        "outcome": "ended" if result.changed else "not_on_trial",
        "message": result.message,
        "trials": listed(request),
    }


def listed(request: Request, queue: str | None = None) -> list[Trial]:
    """With a queue, other queues' are left out. A task or a group may have jobs in any."""
    return [
        {
            "task_queue": trial.target.queue,
            "task": trial.target.task,
            "group": trial.target.group,
            "since": trial.since,
            "successes": trial.successes,
            "successes_needed": TRIAL_SUCCESSES,
            "pause_seconds": trial.pause_seconds,
            "held": trial.held,
            "sentence": trial.sentence,
        }
        for trial in trials(request.auth.principal, request.auth.namespace)
        if queue is None or trial.target.queue in (None, queue)
    ]
