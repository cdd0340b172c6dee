"""The jobs that a schedule has made."""

import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from queues.db.queries import USE_INDEXES, rows
from queues.dispatch import enqueue
from queues.models import Engine, Job, TaskSchedule

# Several may be unfinished at once, as when each runs for longer than the gap between two.
JOBS_KEPT = 20

# Of a row `s` of deck_task_schedule: a job that ended later than the one that it has noted.
LATER_OUTCOME = """
    SELECT f.id, f.state, f.finished_at FROM deck_finished_job f
    WHERE f.id = ANY (ARRAY(SELECT jsonb_array_elements(s.job_ids)::bigint))
        AND f.finished_at > coalesce(s.outcome_at, '-infinity')
    ORDER BY f.finished_at DESC LIMIT 1
"""
NOTE_OUTCOMES = f"""
    UPDATE deck_task_schedule
    SET outcome_job_id = later.id, outcome = later.state, outcome_at = later.finished_at
    FROM (
        SELECT s.id AS schedule_id, ended.*
        FROM deck_task_schedule s, LATERAL ({LATER_OUTCOME}) ended
        FOR UPDATE OF s SKIP LOCKED
    ) later
    WHERE deck_task_schedule.id = later.schedule_id
"""


class LiveJob(NamedTuple):
    id: int
    state: str
    queue: str
    enqueued_at: datetime
    first_started_at: datetime | None
    group: str | None


def live(schedules: Iterable[TaskSchedule]) -> dict[int, LiveJob]:
    """By schedule: its last job, unless that has ended."""
    last = {one.job_ids[-1]: one.id for one in schedules if one.job_ids}
    found = Job.objects.filter(id__in=last).values_list(*LiveJob._fields)
    return {last[job.id]: job for job in map(LiveJob._make, found)}


def yet_to_start(schedule: TaskSchedule) -> int | None:
    job = live([schedule]).get(schedule.id)
    return job.id if job and job.first_started_at is None else None


def add(schedule: TaskSchedule) -> tuple[int, datetime]:
    """As `enqueue`, so a unique task may get its twin. The caller locks and saves the schedule."""
    declaration = schedule.declaration
    job = (declaration.kind, declaration.payload, secrets.randbits(56))
    job_id, enqueued_at = enqueue.enqueue(schedule.namespace, Engine.DJANGO, job)
    schedule.job_ids, schedule.skipped = [*schedule.job_ids, job_id][-JOBS_KEPT:], 0
    return job_id, enqueued_at


def note_outcomes() -> bool:
    rows(f"{USE_INDEXES}; {NOTE_OUTCOMES}")
    return False
