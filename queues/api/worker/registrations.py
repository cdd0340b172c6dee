"""HTTP workers announce themselves, stay in touch and say goodbye."""

import uuid
from typing import Annotated, Any

from ninja import Router
from pydantic import Field

from queues.api import auth, fields
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.dispatch import workers
from queues.models import Engine

router = Router(tags=["Workers"], auth=auth.WORKER)

HEARTBEAT_SECONDS = 15
# A poll counts as a heartbeat, so this must outlast the longest one.
SILENT_AFTER_SECONDS = 90


class Registration(fields.Body):
    task_queue: fields.QueueName
    worker_id: fields.OptionalName = None
    build_id: fields.OptionalName = None
    runtime: fields.OptionalName = None
    sdk_version: fields.OptionalName = None
    supported_activity_types: Annotated[list[fields.Name] | None, Field(max_length=5000)] = None
    max_concurrent_activity_tasks: Annotated[
        int | None, Field(ge=0, le=1_000_000), fields.WHOLE
    ] = None


class WorkerHeartbeat(fields.Body):
    worker_id: fields.Name


@router.post("/worker/register", response={201: dict[str, Any]})
def register(request: Request, body: Registration) -> dict[str, Any]:
    """Without `supported_activity_types` it takes any type. A repeat replaces the record."""
    name = body.worker_id or f"worker-{uuid.uuid4().hex[:12]}"
    present = workers.present(request.auth.namespace, name)
    if present and present.engine != Engine.HTTP:
        message = f"A {Engine(present.engine).label} worker has this id. Choose another."
        raise Refusal(409, "worker_id_taken", message, worker_id=name)
    workers.register(
        request.auth.namespace,
        name,
        Engine.HTTP,
        [body.task_queue],
        silent_after_seconds=SILENT_AFTER_SECONDS,
        build=body.build_id or "",
        slots=body.max_concurrent_activity_tasks,
        details={
            "runtime": body.runtime,
            "sdk_version": body.sdk_version,
            "tasks": body.supported_activity_types,
        },
    )
    return {"worker_id": name, "registered": True, "heartbeat_interval_seconds": HEARTBEAT_SECONDS}


@router.post("/worker/heartbeat")
def worker_heartbeat(request: Request, body: WorkerHeartbeat) -> dict[str, Any]:
    """Says that the worker is alive. It renews no lease."""
    registered(request, body.worker_id, 404)
    workers.touch(request.auth.namespace, body.worker_id)
    return {"worker_id": body.worker_id, "acknowledged": True}


@router.delete("/worker/registrations/{path:worker_id}")
def deregister(request: Request, worker_id: fields.Name) -> dict[str, Any]:
    """Leases that it never renewed or heartbeat go back to the queue, with no attempt spent."""
    registered(request, worker_id, 404, "worker_not_found")
    workers.deregister(request.auth.namespace, worker_id)
    return {"worker_id": worker_id, "outcome": "deregistered", "recovered_workflow_task_count": 0}


def registered(
    request: Request, name: str, status: int, reason: str = "worker_not_registered"
) -> workers.Present:
    worker = workers.present(request.auth.namespace, name)
    if worker is None or worker.engine != Engine.HTTP:
        message = "This worker is not registered. Call POST /api/worker/register first."
        raise Refusal(status, reason, message, worker_id=name)
    return worker
