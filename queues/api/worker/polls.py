"""An HTTP worker asks for jobs."""

import json
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from ninja import Router

from queues.api import auth, fields, longpoll
from queues.api.quiet import mark_routine
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.api.worker import payloads
from queues.api.worker.attempts import attempt_id
from queues.api.worker.registrations import HEARTBEAT_SECONDS, registered
from queues.dispatch import workers
from queues.dispatch.claim import Claimer, Lease, Status, claim
from queues.models import Engine

router = Router(tags=["Workers"], auth=auth.WORKER)

DEFAULT_WAIT_SECONDS = 35


class PollRequest(fields.Body):
    worker_id: fields.Name
    task_queue: fields.QueueName
    poll_request_id: fields.OptionalName = None
    timeout_seconds: fields.WaitSeconds = DEFAULT_WAIT_SECONDS
    build_id: fields.OptionalName = None


@router.post("/worker/activity-tasks/poll")
def poll(request: Request, body: PollRequest) -> dict[str, Any]:
    """Lease one job, waiting up to `timeout_seconds`. A paused queue answers as an empty one does.

    Repeating a `poll_request_id` returns the lease that it already won.
    """
    tasks, answer = lease(request, body, 1, task=None)
    return {"task": tasks[0] if tasks else None, **answer}


def lease(
    request: Request, body: PollRequest, most: int, most_bytes: int | None = None, **nothing: Any
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The tasks, and the rest of the answer. `nothing` is how the route says that it has none."""
    namespace, name, queue = request.auth.namespace, body.worker_id, body.task_queue
    worker = registered(request, name, 412)
    if queue not in worker.queues:
        message = f"This worker registered for the queue {worker.queues[0]!r}."
        raise Refusal(409, "task_queue_mismatch", message, worker_id=name)
    if body.build_id not in (None, worker.build):
        message = f"This worker registered with the build {worker.build or None!r}."
        raise Refusal(409, "build_id_mismatch", message, worker_id=name)
    if worker.silent_for >= HEARTBEAT_SECONDS:
        workers.touch(namespace, name)

    tasks = None if worker.details["tasks"] is None else tuple(worker.details["tasks"])
    claimer = Claimer(namespace, Engine.HTTP, name, worker.build)
    status, leases = claim(claimer, queue, most, body.poll_request_id, most_bytes)
    if leases:
        attempts = {one.id: one.attempt for one in leases}
        longpoll.if_unsent(request, partial(workers.give_back_unsent, attempts))
        is_sdk = "durable-workflow" in (worker.details["sdk_version"] or "")
        answer = {"poll_status": "leased", "server_time": max(leases[0].started_at, worker.at)}
        return [_task(one, queue, name, enveloped=is_sdk) for one in leases], answer
    if status == Status.UNREGISTERED:
        registered(request, name, 412)
    if status == Status.DRAINING:
        mark_routine(request)
        message = "This worker's build is draining."
        raise Refusal(
            409, "worker_draining", message, worker_id=name, **nothing, poll_status="draining"
        )
    longpoll.wait_for(
        request,
        longpoll.Poll(namespace, queue, name, worker.build, tasks, body.poll_request_id, most),
        DEFAULT_WAIT_SECONDS if body.timeout_seconds is None else body.timeout_seconds,
        **nothing,
        poll_status="long_poll_capacity_exhausted",
        task_kind="activity_task",
        task_queue=queue,
    )
    return [], {"poll_status": "empty"}


def _task(lease: Lease, queue: str, worker: str, *, enveloped: bool) -> dict[str, Any]:
    options, arguments = lease.options, json.loads(lease.payload)
    if enveloped:
        arguments = payloads.enveloped([] if arguments is None else arguments)
    deadlines: dict[str, datetime] = {
        name: lease.started_at + timedelta(seconds=options[name])
        for name in ("start_to_close", "heartbeat")
        if name in options
    }
    if lease.close_by:
        deadlines["schedule_to_close"] = lease.close_by
    return {
        "task_id": str(lease.id),
        "activity_attempt_id": attempt_id(lease.id, lease.attempt),
        "attempt_number": lease.spent,
        "activity_id": lease.reference,
        "activity_type": lease.task,
        "payload_codec": payloads.codec_of(arguments),
        "arguments": arguments,
        "workflow_id": lease.reference,
        "run_id": str(lease.id),
        "activity_execution_id": str(lease.id),
        "task_queue": queue,
        "lease_owner": worker,
        "lease_expires_at": lease.expires_at,
        "retry_policy": {
            "max_attempts": lease.max_attempts,
            "heartbeat_timeout": options.get("heartbeat"),
        },
        "deadlines": deadlines,
    }
