"""Lists of jobs. What only operators may see is left out here, so that no page can leak it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.db.targets import Target
from queues.models import State
from queues.repairs import matching
from queues.repairs.matching import Filter, Position
from queues.reports.job_progress import JobProgress, progress_of
from queues.wording.figures import Figure

PAGE_SIZE = 50
MOST_READ = 50_000
MOST_URGENT = (State.FAILED, State.WAITING, State.RUNNING, State.SCHEDULED, State.SUCCEEDED)

COUNTS = """
    SELECT state, sum(total)::bigint FROM deck_counts()
    WHERE namespace = %(namespace)s AND (%(queue)s::text IS NULL OR queue = %(queue)s) GROUP BY 1
"""
# Each attempt that counts has an error, unless it is running or succeeded.
ROWS = """
    SELECT id, attempt, queue, task, group_name, {time},
        (SELECT count(entry ->> 'attempt') FROM jsonb_array_elements(errors) entry)
            + (state IN ('running', 'succeeded'))::integer,
        worker, {stop}, {snoozed}, errors -> -1 ->> 'type',
        CASE WHEN %(inspect)s THEN left(errors -> -1 ->> 'message', 200) END,
        CASE WHEN %(inspect)s THEN left(deck_payload(id, payload), 120) END
    FROM unnest(%(ids)s::bigint[]) WITH ORDINALITY AS wanted (job_id, place),
        LATERAL (SELECT *, stored FROM {table} stored WHERE id = job_id LIMIT 1) job
    WHERE state = %(state)s ORDER BY place
"""
LIVE_ROWS = ROWS.format(
    table="deck_job",
    time="CASE state WHEN 'running' THEN started_at ELSE ready_at END",
    stop="CASE state WHEN 'running' THEN deck_stop_reason(stored, statement_timestamp()) END",
    snoozed="state <> 'running' AND snoozed_at IS NOT NULL",
)
FINISHED_ROWS = ROWS.format(
    table="deck_finished_job", time="finished_at", stop="NULL", snoozed="false"
)


@dataclass(frozen=True)
class Row:
    id: int
    lease: int  # The number of its latest.
    queue: str
    task: str
    group: str | None
    at: datetime  # When it finished, started or is due.
    attempts: int
    worker: str | None
    stop: str | None  # Why it should stop, if it is running.
    snoozed: bool
    error_type: str | None
    message: str | None  # The beginning of each.
    payload: str | None


@dataclass(frozen=True)
class JobList:
    jobs: list[Row]
    next: Position | None
    # The search stopped at `next` before the page was full.
    gave_up: bool
    progress: dict[int, JobProgress]  # By job.


def counts(principal: Principal, target: Target) -> Counter[str]:
    principal.require(Permission.VIEW, target.namespace)
    found = rows(COUNTS, {"namespace": target.namespace, "queue": target.queue})
    return Counter({row[0]: row[1] for row in found})


def most_urgent(by_state: Counter[str]) -> State:
    """The list to show when no state was asked for."""
    return next((state for state in MOST_URGENT if by_state[state]), State.WAITING)


def count(principal: Principal, wanted: Filter) -> Figure:
    wanted.require(principal)
    return matching.count(wanted, MOST_READ)


def jobs(
    principal: Principal, wanted: Filter, after: Position | None = None, size: int | None = None
) -> JobList:
    namespace = wanted.target.namespace
    wanted.require(principal)
    found = matching.find(wanted, size or PAGE_SIZE, MOST_READ, after)
    shown = rows(
        FINISHED_ROWS if wanted.finished else LIVE_ROWS,
        {
            "ids": [match.id for match in found.matches],
            "state": wanted.state.value,
            "inspect": principal.may(Permission.INSPECT, namespace),
        },
    )
    listed = [Row(*row) for row in shown]
    running = [(job.id, job.lease) for job in listed if wanted.state == State.RUNNING]
    return JobList(listed, found.next, found.gave_up, progress_of(principal, namespace, running))
