"""HTTP workers announce themselves, stay in touch and say goodbye."""

import re
import uuid
from typing import Annotated, Any

from ninja import Router
from pydantic import Field

from queues.api import auth, fields
from queues.api.refusals import Refusal
from queues.api.requests import Request
from queues.db.queries import now
from queues.dispatch import workers
from queues.models import Engine

router = Router(tags=["Workers"], auth=auth.WORKER)

HEARTBEAT_SECONDS = 15
# A poll counts as a heartbeat, so this must outlast the longest one.
SILENT_AFTER_SECONDS = 90
PYTHON_SDK = re.compile(r"durable-workflow-python/2\.([0-9]+)\.")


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
    renews_before_running: bool | None = Field(
        None, description="A promise to run no job until a renewal of its lease allows it."
    )

    def renews_first(self) -> bool:
        sdk = PYTHON_SDK.match(self.sdk_version or "")
        # The SDK does so from 2.12 at the latest, and does not say.
        return bool(self.renews_before_running or (sdk and int(sdk[1]) >= 12))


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
    # The promise does not cover what an earlier process of this name leased without it.
    promised = present.details.get("renews_first_since") if present else None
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
            "renews_first_since": (promised or now().isoformat()) if body.renews_first() else None,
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
    """If it renews before running, leases that it never renewed go back, with no attempt spent."""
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
