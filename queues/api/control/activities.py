"""Jobs for HTTP workers. The contract calls them standalone activities."""

import json
import re
import uuid
from typing import Annotated, Any, Literal, cast

from ninja import Query, Router
from pydantic import AfterValidator, BeforeValidator, Field

from queues.access import Permission
from queues.api import auth, fields
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.api.worker import payloads
from queues.controls.jobs import CancelOutcome, cancel_job
from queues.db.queries import to_json
from queues.dispatch import enqueue
from queues.errors import Conflict, Invalid
from queues.limits import MOST_ATTEMPTS
from queues.models import State
from queues.models.jobs import LIVE_STATES
from queues.reports import http_jobs

router = Router(tags=["Activities"], auth=auth.OPERATOR)

ACTIVITY_ID = re.compile(r"[a-zA-Z0-9._:-]{1,128}")
TIMEOUTS = ("schedule_to_start", "schedule_to_close", "start_to_close", "heartbeat")
STATES: dict[str | None, list[str]] = {
    None: list(State.values),
    "running": [state.value for state in LIVE_STATES],
    "completed": [State.SUCCEEDED.value],
    "failed": [State.FAILED.value, State.CANCELLED.value],
}
HIGHEST_ID = 2**63 - 1
DEFAULT_PAGE_SIZE = 50


def _usable_id(value: str | None) -> str | None:
    # A client would tidy "." and ".." out of the address.
    if value is not None and (not ACTIVITY_ID.fullmatch(value) or value in (".", "..")):
        raise ValueError("may have only letters, digits, '.', '_', ':' and '-'")
    return value


Status = Literal["running", "completed", "failed"]
Timeout = Annotated[int | None, Field(ge=1, le=enqueue.LONGEST_TIMEOUT), fields.WHOLE]
GroupLimit = Annotated[int | None, Field(ge=1, le=enqueue.LARGEST_GROUP_LIMIT), fields.WHOLE]
Backoff = Annotated[int, Field(ge=0, le=enqueue.LONGEST_TIMEOUT), fields.WHOLE]


class RetryPolicy(fields.Body):
    max_attempts: Annotated[int | None, Field(ge=1, le=MOST_ATTEMPTS), fields.WHOLE] = None
    backoff_seconds: Annotated[list[Backoff] | None, Field(max_length=MOST_ATTEMPTS)] = None
    non_retryable_error_types: Annotated[list[fields.Name] | None, Field(max_length=100)] = None


class NewActivity(fields.Body):
    activity_type: fields.Name
    task_queue: fields.OptionalQueueName = None
    activity_id: Annotated[str | None, fields.text(128), AfterValidator(_usable_id)] = None
    input: Any = Field(None, description="Any JSON, or an Avro envelope.")
    activity_class: fields.OptionalName = None
    business_key: fields.OptionalName = None
    group: fields.OptionalName = Field(None, description="A label, such as `customer:7`.")
    group_limit: GroupLimit = Field(
        None, description="It starts only while fewer than this many of its group are running."
    )
    retry_policy: RetryPolicy | None = None
    schedule_to_start_timeout_seconds: Timeout = None
    schedule_to_close_timeout_seconds: Timeout = None
    start_to_close_timeout_seconds: Timeout = None
    heartbeat_timeout_seconds: Timeout = None


class ListQuery(fields.Body):
    status: Annotated[Status | None, BeforeValidator(fields.trimmed)] = None
    group: fields.OptionalName = None
    page_size: Annotated[int | None, Field(ge=1, le=200), fields.WHOLE] = DEFAULT_PAGE_SIZE
    next_page_token: Annotated[int | None, Field(ge=1, le=HIGHEST_ID), fields.WHOLE] = None


class Cancel(fields.Body):
    reason: fields.Reason = None


@router.post("/activities", response={201: dict[str, Any]})
def start_activity(request: Request, body: NewActivity) -> dict[str, Any]:
    """Add a job, even to a paused queue. Give an `activity_id`, and a repeat adds nothing."""
    principal, namespace = request.auth.principal, request.auth.namespace
    principal.require(Permission.CONTROL, namespace)
    reference = body.activity_id or str(uuid.uuid4())
    options = {
        **(body.retry_policy.model_dump() if body.retry_policy else {}),
        **{name: getattr(body, f"{name}_timeout_seconds") for name in TIMEOUTS},
        "activity_class": body.activity_class,
        "business_key": body.business_key,
        "codec": payloads.codec_of(body.input),
    }
    kind: enqueue.Kind = {
        "queue": body.task_queue or "default",
        "task": body.activity_type,
        "options": cast(enqueue.Options, {key: value for key, value in options.items() if value}),
    }
    if body.group:
        kind["group"] = body.group
    if body.group_limit:
        if not body.group:
            raise Invalid("group_limit", "A group_limit needs a group.")
        kind["group_limit"] = body.group_limit
    try:
        enqueue.enqueue_once(namespace, (kind, to_json(body.input), 0), reference)
    except Conflict as error:
        raise Refusal(409, "instance_already_started", str(error), activity_id=reference) from None
    except Invalid as error:
        raise Invalid("input", str(error)) from None
    return _entry(namespace, _find(request, reference)) | {"command_status": "accepted"}


@router.get("/activities")
def list_activities(request: Request, query: Query[ListQuery]) -> dict[str, Any]:
    """Newest first. `running` takes in waiting ones, and `failed` cancelled ones."""
    principal, namespace = request.auth.principal, request.auth.namespace
    before, size = query.next_page_token or HIGHEST_ID, query.page_size or DEFAULT_PAGE_SIZE
    states = STATES[query.status]
    jobs, further = http_jobs.newest(principal, namespace, states, before, size, query.group)
    return {
        "activities": [_entry(namespace, job) for job in jobs],
        "activity_count": len(jobs),
        "next_page_token": further and str(further),
    }


@router.get("/activities/{activity_id}")
def describe_activity(request: Request, activity_id: str) -> dict[str, Any]:
    """With its result, and its latest failure."""
    job = _find(request, activity_id)
    result = json.loads(job.result_json) if job.result_json and job.state == "succeeded" else None
    if result is not None and job.options.get("codec") == payloads.AVRO:
        result = payloads.enveloped(result)
    failure = json.loads(job.error_json) if job.error_json and job.state != "succeeded" else None
    return _entry(request.auth.namespace, job) | {
        "result": result,
        "failure": failure
        and {
            "type": failure["type"],
            "message": failure["message"],
            "stack_trace": failure["traceback"] or None,
        },
    }


@router.post("/activities/{activity_id}/cancel")
def cancel_activity(request: Request, activity_id: str, body: Cancel) -> dict[str, Any]:
    """A running job is asked to stop, and keeps its slot until it does."""
    job = _find(request, activity_id)
    outcome = cancel_job(request.auth.principal, request.auth.namespace, job.id, body.reason or "")
    if outcome == CancelOutcome.ALREADY_FINISHED:
        if _find(request, activity_id).state != State.CANCELLED:
            raise Refusal(
                409, "run_not_active", "It has already finished.", activity_id=activity_id
            )
        outcome = CancelOutcome.CANCELLED
    return {"activity_id": activity_id, "workflow_id": activity_id, "outcome": outcome}


# Where the SDKs send it.
router.add_api_operation(
    "/workflows/{activity_id}/cancel", ["POST"], cancel_activity, include_in_schema=False
)


def _find(request: Request, reference: str) -> http_jobs.HttpJob:
    if ACTIVITY_ID.fullmatch(reference) and (
        job := http_jobs.find(request.auth.principal, request.auth.namespace, reference)
    ):
        return job
    message = "There is no activity with this id in this namespace."
    raise Refusal(404, "activity_not_found", message, activity_id=reference)


def _entry(namespace: str, job: http_jobs.HttpJob) -> dict[str, Any]:
    options = job.options
    state = "completed" if job.state == State.SUCCEEDED else job.state
    status = state if job.finished_at else "running"
    return {
        "activity_id": job.reference,
        "activity_execution_id": str(job.id),
        "workflow_id": job.reference,
        "workflow_run_id": str(job.id),
        "workflow_type": "standalone_activity",
        "activity_type": job.task,
        "activity_class": options.get("activity_class"),
        "business_key": options.get("business_key"),
        "group": job.group,
        "group_limit": job.group_limit,
        "task_queue": job.queue,
        "namespace": namespace,
        # Until the worker is told of a cancel, its result may yet stand.
        "status": "cancelled" if job.cancel_told else status,
        "activity_status": state,
        "stop_reason": job.stop,
        "attempt_count": job.spent,
        "payload_codec": options.get("codec", payloads.PLAIN),
        "started_at": job.enqueued_at,
        "last_heartbeat_at": job.heartbeat_at,
        "closed_at": job.finished_at,
        "closed_reason": (job.error_type or state) if job.finished_at else None,
    }
