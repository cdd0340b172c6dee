"""One job: finding it, its story so far, and why it is not running."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any

from django.db.models import QuerySet

from queues import names
from queues.access import Permission, Principal
from queues.db.queries import rows, to_json
from queues.db.targets import Target
from queues.dispatch.groups import waits_for_group
from queues.dispatch.known_tasks import QueuedTask, who_knows
from queues.errors import NotFound
from queues.models import BuildDrain, FinishedJob, Job, NarrowLimit, State
from queues.reports.holds import holds_in
from queues.reports.job_progress import JobProgress, progress_of
from queues.reports.narrow import NarrowState, narrow_states, target_of
from queues.reports.queue_state import QueueState
from queues.reports.queues import queue_state
from queues.reports.stopping import Stop, stop_of
from queues.reports.trials import TrialState, trials
from queues.reports.unknown_tasks import remedy

MAX_ATTEMPTS = """
    SELECT deck_max_attempts(%(options)s::jsonb, %(queue)s::integer),
        deck_max_attempts(NULL, %(queue)s::integer)
"""


@dataclass(frozen=True)
class Attempt:
    """One that ended in an error. With no `number`, the job ended before an attempt began."""

    number: int | None
    worker: str | None
    started_at: datetime | None
    finished_at: datetime
    error_type: str
    message: str | None
    traceback: str | None


@dataclass(frozen=True)
class Details:
    job: Job | FinishedJob  # Without its payload, result and errors, unless `inspectable`.
    inspectable: bool
    attempts: list[Attempt]
    max_attempts: int
    queue_max_attempts: int
    queue: QueueState
    # Why it is not running: see `_obstacles`. Empty unless it is scheduled or waiting.
    obstacles: list[str]
    stop: Stop | None  # Only for a running job that is overdue or cancelled.
    progress: JobProgress | None  # Only for a running job whose task has reported any.
    narrow: list[NarrowState]  # Of its task and its group.
    trials: list[TrialState]  # Those that it waits under.

    @property
    def group_limit(self) -> NarrowLimit | None:
        """An operator's, which wins over the job's own."""
        return next((state.stored for state in self.narrow if state.target.group), None)

    @property
    def attempts_in_all(self) -> int:
        """As people count: a lease that was snoozed or given back is no attempt."""
        ended = sum(attempt.number is not None for attempt in self.attempts)
        return ended + (self.job.state in (State.RUNNING, State.SUCCEEDED))

    @property
    def sets_own_attempts(self) -> bool:
        return "max_attempts" in (self.job.options or {})

    @property
    def unknown_task_remedy(self) -> str:
        return remedy(self.job.engine, [self.job.task])


def find_job(principal: Principal, namespace: str, **match: Any) -> int | None:
    """The id of the job with these values of indexed fields."""
    principal.require(Permission.VIEW, namespace)
    for stored in _places(namespace, **match):
        for job_id in stored.values_list("id", flat=True)[:1]:
            return int(job_id)
    return None


def job_details(principal: Principal, namespace: str, job_id: int) -> Details:
    namespace = names.namespace(namespace)
    principal.require(Permission.VIEW, namespace)
    found = (job for stored in _places(namespace, id=job_id) for job in stored)
    if (job := next(found, None)) is None:
        raise NotFound(
            f"There is no job {job_id} in this namespace. It may have been pruned or purged."
        )
    inspectable = principal.may(Permission.INSPECT, namespace)
    queue = queue_state(principal, Target(namespace, job.queue))
    numbers = count(1)
    attempts = [_attempt(entry, numbers, inspectable, queue.at) for entry in job.errors or []]
    if not inspectable:
        job.payload, job.own_payload, job.errors = "", None, None
        if isinstance(job, FinishedJob):
            job.result = None
    asked = {"options": to_json(job.options), "queue": queue.limits.max_attempts}
    [(most, queues_most)] = rows(MAX_ATTEMPTS, asked)
    named = [target_of(namespace, job.task, None), target_of(namespace, None, job.group)]
    read = holds_in(principal, [namespace])
    narrow = list(narrow_states(principal, read, namespace, list(filter(None, named))).values())
    obstacles, stop, progress, on_trial = [], None, None, []
    if isinstance(job, Job) and job.state != State.RUNNING:
        on_trial = [trial for trial in trials(principal, namespace, read) if trial.covers(job)]
        obstacles = _obstacles(job, queue, narrow, bool(on_trial))
    elif isinstance(job, Job):
        stop = stop_of(principal, job, queue)
        progress = progress_of(principal, namespace, [(job.id, job.attempt)]).get(job.id)
    return Details(
        job,
        inspectable,
        attempts,
        most,
        queues_most,
        queue,
        obstacles,
        stop,
        progress,
        narrow,
        on_trial,
    )


def _places(namespace: str, **match: Any) -> list[QuerySet[Job] | QuerySet[FinishedJob]]:
    # A job moves to the finished table, and back when retried: a second look catches either.
    return [model.objects.filter(namespace=namespace, **match) for model in (Job, FinishedJob, Job)]


def _attempt(
    entry: dict[str, Any], numbers: Iterator[int], inspectable: bool, like: datetime
) -> Attempt:
    def moment(text: str) -> datetime:
        # PostgreSQL wrote it in the connection's zone, which is the zone of naive times too.
        at = datetime.fromisoformat(text)
        return at if like.tzinfo else at.replace(tzinfo=None)

    return Attempt(
        number=entry["attempt"] and next(numbers),
        worker=entry["worker"],
        started_at=entry["started_at"] and moment(entry["started_at"]),
        finished_at=moment(entry["finished_at"]),
        error_type=entry["type"],
        message=entry["message"] if inspectable else None,
        traceback=entry["traceback"] if inspectable else None,
    )


def _obstacles(job: Job, queue: QueueState, narrow: list[NarrowState], on_trial: bool) -> list[str]:
    limits = queue.limits
    workers = [worker for worker in queue.live_workers if worker.engine == job.engine]
    drains = BuildDrain.objects.filter(namespace=job.namespace, queue=job.queue)
    asked = [QueuedTask(job.queue, job.engine, job.task)]
    knowing = {name for one in who_knows(job.namespace, asked).values() for name in one.known_to}
    able = [worker for worker in workers if worker.name in knowing]
    builds = {worker.build for worker in able}
    due = job.ready_at <= queue.at
    found = {
        "overdue": job.overdue_at is not None and job.overdue_at <= queue.at,
        "held": bool(queue.holds),
        "narrow": any(state.pauses or (due and _limits_task(state)) for state in narrow),
        "trial": on_trial,
        "scheduled": not due,
        "group": job.group is not None and waits_for_group(job.id),
        "at_limit": due and queue.at_limit,
        "rate_limited": due and limits.rate_limit is not None,
        "no_worker": not workers,
        "no_worker_for_task": bool(workers) and not able,
        "draining_build": bool(able) and builds <= set(drains.values_list("build", flat=True)),
    }
    return [name for name, applies in found.items() if applies] or ["in_line"]


def _limits_task(state: NarrowState) -> bool:
    """A group's limit is the obstacle "group", whoever set it."""
    return bool(state.target.task and state.stored and (state.at_limit or state.stored.rate_limit))
