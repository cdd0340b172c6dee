"""Not /workers, where the SDK would expect answers of its own server's shape."""

from typing import Any

from ninja import Router

from queues.api import auth, fields
from queues.api.control import unknown_names
from queues.api.control.task_queues import figure
from queues.api.requests import Request
from queues.controls import workers as controls
from queues.db.targets import Target
from queues.errors import Invalid
from queues.models.engines import GATED, in_words
from queues.reports import workers as reports
from queues.reports.queues import overview_of
from queues.wording.parts import target_name

router = Router(tags=["Workers"], auth=auth.OPERATOR)


class ForgetWorker(fields.Body):
    worker_id: fields.QueueName  # Exact, as a queue's name is.
    reason: fields.Reason = None


class ForgetEngine(fields.Body):
    task_queue: fields.QueueName
    engine: fields.Name
    reason: fields.Reason = None


@router.get("/task-workers", auth=auth.VIEWER)
def list_workers(request: Request, queue: str | None = None, q: str = "") -> dict[str, Any]:
    """`q` is part of a name, host, build, engine or queue, or a word such as `silent`."""
    principal, target = request.auth.principal, request.auth.target(queue)
    read = overview_of(principal, target)
    found = reports.matching(reports.workers(principal, target, read.queues), q)
    return {
        "namespace": target.namespace,
        "task_queue": target.queue,
        "unknown_name": unknown_names.about(request, target),
        "workers": list(map(_shown, found)),
        "engines_without_gate": [
            {"task_queue": one.name, "engine": engine}
            for one in read.queues
            for engine in one.engines_without_gate
        ],
        "server_time": read.at,
    }


@router.post("/task-workers/forget")
def forget_worker(request: Request, body: ForgetWorker) -> dict[str, Any]:
    """Pauses stop waiting for a silent worker. Check that it is gone: this does not stop it."""
    caller = request.auth
    controls.forget_worker(caller.principal, caller.namespace, body.worker_id, body.reason or "")
    return {"outcome": "forgotten", "message": f"Forgot {body.worker_id}."}


@router.post("/task-workers/forget-engine")
def forget_engine(request: Request, body: ForgetEngine) -> dict[str, Any]:
    """Pauses on the queue stop waiting for this engine's gates. Check that none of it runs."""
    engine = next((one for one in GATED if one == body.engine.lower()), None)
    if engine is None:
        raise Invalid("engine", f"The engine must be {in_words(GATED, 'or')}.")
    target = Target(request.auth.namespace, body.task_queue)
    controls.forget_engine(request.auth.principal, target, engine, body.reason or "")
    return {"outcome": "forgotten", "message": f"Forgot {engine.label} on {target_name(target)}."}


def _shown(state: reports.WorkerState) -> dict[str, Any]:
    worker = state.worker
    return {
        "worker_id": worker.name,
        "engine": worker.engine,
        "host": worker.host or None,
        "build_id": worker.build or None,
        "task_queues": worker.queues,
        "slots": worker.slots,
        "running": figure(state.running),
        "silent": state.silent,
        "broken": state.fault or None,
        "retiring_since": worker.retiring_since,
        "shutdown_at": worker.shutdown_at,
        "draining_on": state.draining_on,
        "stopped_on": state.stopped_on,
        "unconfirmed_on": state.unconfirmed_on,
        "first_seen_at": worker.first_seen_at,
        "last_seen_at": worker.last_seen_at,
    }
