"""What an HTTP worker says about one job that it has leased."""

from typing import Any

from ninja import Router

from queues.api import auth, fields
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.api.worker import attempts

router = Router(tags=["Workers"], auth=auth.WORKER)

TASK = "/worker/activity-tasks/{task_id}"


class Leased(fields.Body):
    activity_attempt_id: fields.Name
    lease_owner: fields.Name


class Completion(Leased):
    result: attempts.Result = None


class Failed(Leased):
    failure: attempts.Failure


@router.post(f"{TASK}/heartbeat")
def task_heartbeat(request: Request, task_id: str, body: Leased) -> dict[str, Any]:
    """Report progress: renews the lease and restarts the heartbeat deadline.

    Stop when `can_continue` is false, and report a failure if `cancel_requested` is true.
    """
    return _renew(request, task_id, body, progress=True)


@router.post(f"{TASK}/renew-lease")
def renew_lease(request: Request, task_id: str, body: Leased) -> dict[str, Any]:
    """Say that the worker is alive, and no more: the heartbeat deadline keeps running."""
    return _renew(request, task_id, body, progress=False)


@router.post(f"{TASK}/complete")
def complete(request: Request, task_id: str, body: Completion) -> dict[str, Any]:
    """409 if the attempt was reported already, timed out, or was told of a cancel."""
    return _report(request, task_id, body, outcome="completed", result=body.result)


@router.post(f"{TASK}/fail")
def fail(request: Request, task_id: str, body: Failed) -> dict[str, Any]:
    """The job is retried if it has attempts left and the failure is not `non_retryable`."""
    return _report(request, task_id, body, outcome="failed", failure=body.failure)


# These skip validation: the body has had it, and an id in the path that is no id is a 404.
def _renew(request: Request, task_id: str, body: Leased, *, progress: bool) -> dict[str, Any]:
    item = attempts.TaskIds.model_construct(
        task_id=task_id, activity_attempt_id=body.activity_attempt_id
    )
    return _only(attempts.renew(request.auth, body.lease_owner, [item], progress=progress))


def _report(request: Request, task_id: str, body: Leased, **ending: Any) -> dict[str, Any]:
    item = attempts.TaskOutcome.model_construct(
        task_id=task_id, activity_attempt_id=body.activity_attempt_id, **ending
    )
    return _only(attempts.report(request.auth, body.lease_owner, [item]))


def _only(answers: list[attempts.Answer]) -> dict[str, Any]:
    [answer] = answers
    if isinstance(answer, Refusal):
        raise answer
    return answer
