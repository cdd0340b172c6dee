from datetime import datetime
from typing import Any

from ninja import Router

from queues.api import auth, fields
from queues.api.control import unknown_names
from queues.api.requests import Request
from queues.api.worker.registrations import SILENT_AFTER_SECONDS
from queues.controls import builds
from queues.db.targets import Target
from queues.reports.builds import Build, builds_of
from queues.reports.queues import overview_of, queue_state
from queues.wording import builds as wording

router = Router(tags=["Builds"], auth=auth.OPERATOR)

PATH = "/task-queues/{path:task_queue}/build-ids"


class BuildChoice(fields.Body):
    build_id: fields.OptionalName  # Must be given. Null means unversioned workers.
    reason: fields.AnyReason = None


@router.get("/builds", auth=auth.VIEWER)
def list_all_builds(request: Request, queue: str | None = None) -> dict[str, Any]:
    """Those of every queue, or of one."""
    target = request.auth.target(queue)
    read = overview_of(request.auth.principal, target)
    return _answer(request, target) | {
        "builds": [
            {"task_queue": state.name, **_entry(build)}
            for state in read.queues
            if state.workers or state.draining_builds
            for build in builds_of(state)
        ],
        "server_time": read.at,
    }


@router.get(PATH)
def list_builds(request: Request, task_queue: fields.QueueName) -> dict[str, Any]:
    state = queue_state(request.auth.principal, request.auth.target(task_queue))
    return {
        "namespace": request.auth.namespace,
        "task_queue": task_queue,
        "unknown_name": unknown_names.about(request, state),
        "stale_after_seconds": SILENT_AFTER_SECONDS,
        "build_ids": list(map(_entry, builds_of(state))),
    }


@router.post(f"{PATH}/drain")
def drain_build(
    request: Request, task_queue: fields.QueueName, body: BuildChoice
) -> dict[str, Any]:
    """Refuse this build's workers new jobs. A null `build_id` means unversioned workers."""
    target = request.auth.target(task_queue)
    build = body.build_id or ""
    drain = builds.drain_build(request.auth.principal, target, build, body.reason or "")
    said = {"message": wording.drained(build, task_queue)}
    return _answer(request, target) | _intent(build, drain.started_at) | said


@router.post(f"{PATH}/resume")
def resume_build(
    request: Request, task_queue: fields.QueueName, body: BuildChoice
) -> dict[str, Any]:
    target = request.auth.target(task_queue)
    build = body.build_id or ""
    changed = builds.resume_build(request.auth.principal, target, build, body.reason or "")
    said = {"message": wording.resumed(build, task_queue, changed)}
    return _answer(request, target) | _intent(build, None) | said


def _answer(request: Request, target: Target) -> dict[str, Any]:
    unknown = unknown_names.about(request, target)
    return {"namespace": target.namespace, "task_queue": target.queue, "unknown_name": unknown}


def _intent(build: str | None, drained_at: datetime | None) -> dict[str, Any]:
    return {
        "build_id": build or None,
        "drain_intent": "draining" if drained_at else "active",
        "drained_at": drained_at,
    }


def _entry(build: Build) -> dict[str, Any]:
    def reported(key: str) -> list[str]:
        return sorted({worker.details[key] for worker in build.workers if worker.details.get(key)})

    status = "active" if build.live else "stale_only"
    return {
        **_intent(build.name, build.drain.started_at if build.drain else None),
        "rollout_status": "draining" if build.drain else status,
        "runtimes": reported("runtime"),
        "sdk_versions": reported("sdk_version"),
        "last_heartbeat_at": build.last_seen_at,
        "first_seen_at": build.first_seen_at,
        "active_worker_count": 0 if build.drain else len(build.live),
        "draining_worker_count": len(build.live) if build.drain else 0,
        "stale_worker_count": len(build.silent),
        "total_worker_count": len(build.workers),
    }
