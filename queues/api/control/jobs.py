"""Reading the jobs that Deck stores, whichever engine they are for."""

from dataclasses import asdict
from typing import Any

from ninja import Query, Router
from pydantic import Field

from queues.api import auth, fields
from queues.api.control import filters, holds, unknown_names
from queues.api.requests import Request
from queues.db.queries import now
from queues.filters.ids import jobs_known_as
from queues.filters.jobs import FailuresForm, FilterForm, position_in, state_in
from queues.models import State
from queues.models.engines import in_words
from queues.repairs.matching import Filter
from queues.reports import jobs, suggestions
from queues.reports.coverage import Coverage, coverage_of
from queues.reports.failures import failures
from queues.reports.gate_failures import gate_failures
from queues.reports.job_details import job_details
from queues.reports.job_progress import JobProgress
from queues.reports.queues import overview_of
from queues.tasks.results import result_id

router = Router(tags=["Jobs"], auth=auth.VIEWER)

JobsQuery: Any = filters.schema(
    "JobsQuery",
    FilterForm,
    state=(str | None, Field(None, description=", ".join(State.values))),
    after=(str | None, Field(None, description="The last answer's `next`.")),
    page_size=filters.PAGE_SIZE,
)
FailuresQuery: Any = filters.schema("FailuresQuery", FailuresForm)


@router.get("/jobs")
def list_jobs(request: Request, query: Query[JobsQuery]) -> dict[str, Any]:
    """A page of the jobs in one state: by default, the most urgent state that has any.

    Go on with `after` and the same `state` until `next` is null, even after an empty page.
    """
    principal, given = request.auth.principal, filters.in_query(request, JobsQuery)
    counts = jobs.counts(principal, request.auth.target(given.get("queue")))
    state = state_in(given) if "state" in given else jobs.most_urgent(counts)
    wanted = filters.jobs_wanted(request, given, state)
    found = jobs.jobs(principal, wanted, position_in(given), query.page_size)
    covered = _coverage(request, wanted)
    left_out = f"{in_words(covered.left_out)} jobs are not listed: Deck does not store them."
    notes = [left_out] if covered.left_out else []
    if not found.jobs:
        notes += map(str, suggestions.near(principal, wanted))
    return {
        **_about(wanted, covered, notes),
        "state": state,
        "counts": {one.value: counts[one] for one in State} if covered.stores_jobs else None,
        "jobs": [_row(job, found.progress.get(job.id)) for job in found.jobs],
        "next": found.next and str(found.next),
        "gave_up": found.gave_up,
    }


@router.get("/jobs/find")
def find_jobs(request: Request, id: str) -> dict[str, Any]:
    """The jobs that have this job id, Django result id or reference."""
    found = jobs_known_as(request.auth.principal, request.auth.namespace, id)
    return {"jobs": [{"id": job_id, "read_as": reading} for job_id, reading in found.items()]}


@router.get("/jobs/{job_id}")
def describe_job(request: Request, job_id: fields.Id) -> dict[str, Any]:
    """`arguments` and `result` are JSON texts, as stored. For a viewer they are null."""
    details = job_details(request.auth.principal, request.auth.namespace, job_id)
    job, queue, inspectable = details.job, details.queue, details.inspectable
    holding = [*queue.holds, *(hold for state in details.narrow for hold in state.pauses)]
    return {
        "namespace": job.namespace,
        "id": job.id,
        "task_queue": job.queue,
        "task": job.task,
        "state": job.state,
        "engine": job.engine,
        "result_id": result_id(job.id, job.nonce) if inspectable and job.nonce else None,
        "reference": job.reference,
        "group": job.group,
        "group_limit": details.group_limit.max_workers if details.group_limit else job.group_limit,
        "priority": job.priority,
        "worker_id": job.worker,
        "enqueued_at": job.enqueued_at,
        "due_at": job.ready_at,
        "started_at": job.started_at,
        "heartbeat_at": job.heartbeat_at,
        "finished_at": getattr(job, "finished_at", None),
        "deadline": getattr(job, "overdue_at", None),
        "attempts_used": job.spent,
        "max_attempts": details.max_attempts,
        "snoozes": job.snoozes,
        "errors": list(map(asdict, details.attempts)),
        "obstacles": details.obstacles,
        "holds": holds.listed(holding, queue.stopped) if details.obstacles else [],
        "stop_reason": details.stop and details.stop.reason,
        "progress": _progress(details.progress),
        "inspectable": inspectable,
        "arguments": job.payload if inspectable else None,
        "result": getattr(job, "result", None),
        "server_time": queue.at,
    }


@router.get("/failures")
def list_failures(request: Request, query: Query[FailuresQuery]) -> dict[str, Any]:
    """Failed jobs by queue, task and type of error, and the failures that gates have reported."""
    wanted = filters.jobs_wanted(request, filters.in_query(request, FailuresQuery), State.FAILED)
    found = failures(request.auth.principal, wanted)
    gated = gate_failures(request.auth.principal, wanted)
    covered = _coverage(request, wanted)
    notes = [
        f"Only the newest {cut.read:,} failures of {cut.queue} were read." for cut in found.cuts
    ]
    if not found.groups and not gated.groups:
        notes += map(str, suggestions.near(request.auth.principal, wanted))
    return {
        **_about(wanted, covered, notes + covered.unreported),
        "groups": [_renamed(asdict(group)) for group in found.groups],
        "groups_not_shown": found.groups_not_shown,
        "gate_groups": [
            {
                "task_queue": group.queue,
                "engine": group.engine,
                "task": group.task,
                "error_type": group.error_type,
                "failed": group.failed,
                "retried": group.retried,
                "first_at": group.first_at,
                "last_at": group.last_at,
                "message": group.message or None,
                "traceback": group.traceback or None,
            }
            for group in gated.groups
        ],
        "gate_groups_not_shown": gated.groups_not_shown,
    }


def _coverage(request: Request, wanted: Filter) -> Coverage:
    read = overview_of(request.auth.principal, wanted.target)
    return coverage_of(request.auth.principal, wanted.target, read.queues)


def _about(wanted: Filter, covered: Coverage, notes: list[str]) -> dict[str, Any]:
    return {
        "namespace": wanted.target.namespace,
        "task_queue": wanted.target.queue,
        "unknown_name": unknown_names.shown(covered.unknown_name),
        "notes": notes,
        "server_time": now(),
    }


def _renamed(entry: dict[str, Any]) -> dict[str, Any]:
    return {"task_queue": entry.pop("queue"), **entry}


def _row(job: jobs.Row, progress: JobProgress | None) -> dict[str, Any]:
    return {
        "id": job.id,
        "task_queue": job.queue,
        "task": job.task,
        "group": job.group,
        "at": job.at,
        "attempts": job.attempts,
        "worker_id": job.worker,
        "stop_reason": job.stop,
        "snoozed": job.snoozed,
        "progress": _progress(progress),
        "error_type": job.error_type,
        "message_start": job.message,
        "arguments_start": job.payload,
    }


def _progress(progress: JobProgress | None) -> dict[str, Any] | None:
    return progress._asdict() | {"text": progress.text} if progress else None
