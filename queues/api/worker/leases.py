"""What an HTTP worker says about a job that it has leased."""

import json
import re
from typing import Annotated, Any, NamedTuple

from ninja import Router
from pydantic import BeforeValidator, Field

from queues.api import auth, fields
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.controls import breaker
from queues.db.queries import to_json
from queues.dispatch import finish, workers
from queues.models import State
from queues.reports import http_jobs

router = Router(tags=["Workers"], auth=auth.WORKER)

TASK = "/worker/activity-tasks/{task_id}"
JOB_ID = re.compile(r"[0-9]{1,18}")
ATTEMPT_ID = re.compile(r"([0-9]{1,18})-([0-9]{1,9})")


def attempt_id(job_id: int, attempt: int) -> str:
    return f"{job_id}-{attempt}"


def _any_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value)


# Refusing a failure over its wording would strand the lease, so anything is taken.
FailureText = Annotated[
    Any, BeforeValidator(_any_text), Field(json_schema_extra={"type": "string"})
]


class Leased(fields.Body):
    activity_attempt_id: fields.Name
    lease_owner: fields.Name


class Completion(Leased):
    result: Any = Field(None, description="Any JSON, or an Avro envelope.")


class Failure(fields.Body):
    message: FailureText = ""
    type: FailureText = ""
    class_name: FailureText = Field("", alias="class")
    stack_trace: FailureText = ""
    non_retryable: bool | None = None


class Failed(Leased):
    failure: Failure


class Attempt(NamedTuple):
    job_id: int
    number: int
    latest: http_jobs.LatestAttempt
    ids: dict[str, str]


@router.post(f"{TASK}/heartbeat")
def task_heartbeat(request: Request, task_id: str, body: Leased) -> dict[str, Any]:
    """Report progress: renews the lease and restarts the heartbeat deadline.

    Stop when `can_continue` is false, and report a failure if `cancel_requested` is true.
    """
    attempt = _attempt(request, task_id, body)
    workers.touch(request.auth.namespace, body.lease_owner)
    answer = _renew(attempt, body, progress=True)
    return answer | {
        "heartbeat_recorded": answer["can_continue"],
        "last_heartbeat_at": answer["server_time"],
    }


@router.post(f"{TASK}/renew-lease")
def renew_lease(request: Request, task_id: str, body: Leased) -> dict[str, Any]:
    """Say that the worker is alive, and no more: the heartbeat deadline keeps running."""
    attempt = _attempt(request, task_id, body)
    answer = _renew(attempt, body, progress=False)
    return answer | {
        "lease_renewed": answer["can_continue"],
        "heartbeat_recorded": False,
        "attempt_number": attempt.latest.spent,
        "activity_execution_id": task_id,
        "workflow_task_id": task_id,
        "workflow_instance_id": attempt.latest.reference,
        "workflow_run_id": task_id,
    }


@router.post(f"{TASK}/complete")
def complete(request: Request, task_id: str, body: Completion) -> dict[str, Any]:
    """409 if the attempt was reported already, timed out, or was told of a cancel."""
    attempt = _attempt(request, task_id, body)
    report: finish.Report = {"id": attempt.job_id, "attempt": attempt.number}
    report["result"] = to_json(body.result)
    state = finish.finish([report], breaker.judge).get(attempt.job_id)
    return _outcome(attempt, state, "completed", recorded=state == State.SUCCEEDED)


@router.post(f"{TASK}/fail")
def fail(request: Request, task_id: str, body: Failed) -> dict[str, Any]:
    """The job is retried if it has attempts left and the failure is not `non_retryable`."""
    attempt, failure = _attempt(request, task_id, body), body.failure
    never = json.loads(attempt.latest.options_json or "{}").get("non_retryable_error_types", [])
    kind = failure.type.strip() or failure.class_name.strip() or "failure"
    report: finish.Report = {
        "id": attempt.job_id,
        "attempt": attempt.number,
        "error": finish.error(kind, failure.message, failure.stack_trace),
        "final": bool(failure.non_retryable) or kind in never or failure.class_name in never,
    }
    state = finish.finish([report], breaker.judge).get(attempt.job_id)
    return _outcome(attempt, state, "failed", recorded=state in (State.FAILED, State.SCHEDULED))


def _attempt(request: Request, task_id: str, body: Leased) -> Attempt:
    ids = {"task_id": task_id, "activity_attempt_id": body.activity_attempt_id}
    latest = None
    if JOB_ID.fullmatch(task_id):
        latest = http_jobs.latest_attempt(
            request.auth.principal, request.auth.namespace, int(task_id)
        )
    if latest is None:
        raise Refusal(404, "task_not_found", "There is no such task in this namespace.", **ids)
    parts = ATTEMPT_ID.fullmatch(body.activity_attempt_id)
    if parts and int(parts[1]) != int(task_id):
        raise Refusal(409, "task_mismatch", "That attempt belongs to another task.", **ids)
    if not parts or not 1 <= int(parts[2]) <= latest.attempt:
        raise Refusal(404, "attempt_not_found", "The task has no such attempt.", **ids)
    if int(parts[2]) == latest.attempt and latest.worker not in (None, body.lease_owner):
        message = "Another worker has leased this attempt."
        raise Refusal(409, "lease_owner_mismatch", message, lease_owner=latest.worker, **ids)
    return Attempt(int(task_id), int(parts[2]), latest, ids)


def _renew(attempt: Attempt, body: Leased, *, progress: bool) -> dict[str, Any]:
    renewed = finish.heartbeat([(attempt.job_id, attempt.number)], progress=progress)
    renewal = renewed.get(attempt.job_id)
    reason = "attempt_closed"
    if renewal and renewal.stop == "cancelled":
        finish.note_cancel_told(attempt.job_id, attempt.number)
        reason = "run_cancelled"
    elif renewal and renewal.stop:
        reason = f"{renewal.stop}_timeout"
    can_continue = bool(renewal and not renewal.stop)
    return {
        **attempt.ids,
        "lease_owner": body.lease_owner,
        "can_continue": can_continue,
        # For a missed deadline too: the worker then reports, which frees the slot at once.
        "cancel_requested": bool(renewal and renewal.stop),
        "reason": None if can_continue else reason,
        "lease_expires_at": renewal.expires_at if renewal else None,
        "server_time": renewal.renewed_at if renewal else None,
    }


def _outcome(
    attempt: Attempt, state: State | None, outcome: str, *, recorded: bool
) -> dict[str, Any]:
    answer = {**attempt.ids, "outcome": outcome, "recorded": recorded, "next_task_id": None}
    if recorded:
        return answer | {"reason": None}
    if (state or attempt.latest.state) == State.CANCELLED:
        answer["outcome"] = "ignored"
        raise Refusal(409, "run_cancelled", "The job was cancelled.", **answer)
    message = "This attempt is over: it was reported already, or a deadline or its lease passed."
    raise Refusal(409, "stale_attempt", message, **answer)
