"""The queue list and one queue's description."""

from datetime import datetime
from typing import Any

from ninja import Router

from queues import names
from queues.api import auth, fields, refusals
from queues.api.control import holds, limits, narrow, trials, unknown_names
from queues.api.requests import Request
from queues.api.worker.attempts import attempt_id
from queues.api.worker.registrations import SILENT_AFTER_SECONDS
from queues.controls import removal
from queues.models import Worker
from queues.reports import http_jobs
from queues.reports.gates import fault
from queues.reports.job_progress import JobProgress, progress_of
from queues.reports.last_pauses import EndedPause, last_pauses
from queues.reports.queue_state import QueueState
from queues.reports.queues import overview, queue_state
from queues.reports.schedules import overdue_tasks
from queues.wording.figures import Figure

router = Router(tags=["Queues"], auth=auth.VIEWER)


@router.get("/task-queues")
def list_queues(request: Request) -> dict[str, Any]:
    """Every queue, by name. The outer `holds`, `drained` and `progress` are the namespace's."""
    whole = overview(request.auth.principal, request.auth.namespace)
    unpaused = [state.name for state in whole.queues if not state.pauses]
    last = last_pauses(whole.namespace, unpaused, whole.at)
    return {
        "namespace": whole.namespace,
        "task_queues": [_entry(request, state, last.get(state.name)) for state in whole.queues],
        "holds": holds.listed(whole.namespace_holds, whole.stopped),
        "drained": whole.drained,
        "progress": whole.progress,
        "tasks_and_groups": narrow.listed(request),
        "trials": trials.listed(request),
        "overdue_schedules": overdue_tasks(request.auth.principal, whole.namespace),
        "server_time": whole.at,
    }


@router.get("/task-queues/{path:task_queue}")
def describe_queue(request: Request, task_queue: fields.QueueName) -> dict[str, Any]:
    """With its workers and first 50 running jobs. A queue never used has `known: false`."""
    target = request.auth.target(task_queue)
    state = queue_state(request.auth.principal, target)
    # This route takes any tail, and must not call a mistyped `payments/limits/` an active queue.
    if request.spans_segments and not state.known and not state.has_row:
        raise refusals.no_route()
    last = last_pauses(target.namespace, [task_queue], state.at).get(task_queue)
    leases = http_jobs.running(request.auth.principal, target)
    attempts = [(lease.id, lease.attempt) for lease in leases]
    progress = progress_of(request.auth.principal, target.namespace, attempts)
    return {
        "namespace": target.namespace,
        **_entry(request, state, last),
        "unknown_name": unknown_names.about(request, state),
        "trials": trials.listed(request, task_queue),
        "pollers": [_poller(worker, state.at) for worker in state.workers],
        "current_leases": [_lease(lease, progress.get(lease.id), state.at) for lease in leases],
        "server_time": state.at,
    }


@router.delete("/task-queues/{path:task_queue}", auth=auth.OPERATOR)
def remove_queue(
    request: Request, task_queue: fields.QueueName, reason: str = ""
) -> dict[str, Any]:
    """Take an empty, unused queue off the list, with its limits. 409 while anything uses it."""
    target = request.auth.target(task_queue)
    if request.spans_segments:  # It may be a mistyped route.
        raise refusals.no_route()
    removed = removal.remove_queue(request.auth.principal, target, reason)
    return {
        "namespace": target.namespace,
        "task_queue": task_queue,
        "outcome": "removed" if removed else "not_listed",
        "message": removal.outcome(target, removed),
    }


def _entry(request: Request, state: QueueState, last: EndedPause | None) -> dict[str, Any]:
    live = state.live_workers
    waiting, running, reported = state.waiting, state.running, state.last_waiting
    # Release 0.1's deckctl fails on a null for these two, so they fall back on the last reports.
    backlog = reported.jobs if reported else waiting.at_least
    leased = state.counts["running"] + sum(gate.report["running"] for gate in state.gates)
    return {
        "name": state.name,
        "visible_name": names.visible(state.name),
        "activity_dispatch": holds.activity_dispatch(state.name, state.holds, last),
        "holds": holds.listed(state.holds, state.stopped),
        "drained": state.drained,
        "summary": state.summary,
        "progress": state.progress,
        "troubles": [{"kind": one.finding, "sentence": one.sentence} for one in state.troubles],
        "known": state.known,
        "waiting": figure(waiting) | {"last_reported": reported and reported._asdict()},
        "running": figure(running) | {"against_cap": state.against_cap or None},
        "group_wait_seconds": state.group_wait_seconds,
        "narrow_wait_seconds": state.narrow_wait_seconds,
        "wait_known": state.wait_known,
        "engines": sorted(state.engines),
        "limits": limits.shown(state.limits.by_field()),
        **limits.effect(state),
        "gates": [
            {
                "worker_id": gate.worker.name,
                "engine": gate.worker.engine,
                "confirmed": gate.confirmed,
                "enforces": gate.worker.details.get("enforces", []),
                "silent": gate.silent,
                "broken": fault(request.auth.principal, gate.worker) or None,
                "running": gate.report["running"],
            }
            for gate in state.gates
        ],
        "engines_without_gate": state.engines_without_gate,
        "stats": {
            "approximate_backlog_count": backlog,
            "approximate_backlog_age_seconds": state.oldest_wait_seconds,
            "activity_tasks": {
                "ready_count": waiting.value,
                "leased_count": leased,
                "scheduled_count": state.scheduled.value,
            },
            "workflow_tasks": {"ready_count": 0, "leased_count": 0},
            "pollers": {
                "active_count": len(live),
                "stale_count": len(state.workers) - len(live),
                "stale_after_seconds": SILENT_AFTER_SECONDS,
            },
        },
        "admission": {
            "activity_tasks": {
                "status": _admission(state),
                "ready_count": waiting.value,
                "leased_count": running.value,
                "active_worker_count": len(state.able_workers),
                "configured_slot_count": sum(worker.slots or 0 for worker in state.able_workers),
                "server_max_active_leases_per_queue": state.limits.max_workers,
            }
        },
    }


def figure(count: Figure) -> dict[str, Any]:
    return {"count": count.value, "at_least": count.at_least, "text": str(count)}


def _admission(state: QueueState) -> str:
    if not state.able_workers:
        return "no_active_workers"
    if state.at_limit or state.holds:
        return "throttled"
    slots = [worker.slots for worker in state.able_workers]
    full = all(slots) and state.running.at_least >= sum(filter(None, slots))
    return "saturated" if full else "accepting"


def _poller(worker: Worker, at: datetime) -> dict[str, Any]:
    return {
        "worker_id": worker.name,
        "engine": worker.engine,
        "runtime": worker.details.get("runtime"),
        "sdk_version": worker.details.get("sdk_version"),
        "build_id": worker.build or None,
        "status": "stale" if worker.is_silent(at) else "active",
        "is_stale": worker.is_silent(at),
        "last_heartbeat_at": worker.last_seen_at,
        "supported_activity_types": worker.details.get("tasks"),
    }


def _lease(lease: http_jobs.Running, progress: JobProgress | None, at: datetime) -> dict[str, Any]:
    return {
        "task_id": str(lease.id),
        "task_type": "activity",
        "activity_type": lease.task,
        "engine": lease.engine,
        "lease_owner": lease.worker,
        "started_at": lease.started_at,
        "lease_expires_at": lease.expires_at,
        "is_expired": lease.expires_at <= at,
        "activity_attempt_id": attempt_id(lease.id, lease.attempt),
        "attempt_number": lease.spent,
        "stop_reason": lease.stop,
        "progress": progress and progress._asdict() | {"text": progress.text},
    }
