"""Previews, and the progress of confirmed repairs."""

from typing import NamedTuple

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.models import FinishedJob, Repair
from queues.repairs.batches import stored_repair

SAMPLE_JOBS = 3
# The OFFSET keeps it to one pass over the primary key for each batch.
TIMING = """
    SELECT queue, count(*) FILTER (WHERE later),
        count(seconds) FILTER (WHERE NOT later), min(seconds) FILTER (WHERE NOT later)
    FROM deck_repair_batch, LATERAL (
        SELECT queue, attempt = 0 AND ready_at > statement_timestamp() AS later, least(
            (options ->> 'schedule_to_start')::float8, (options ->> 'schedule_to_close')::float8
        ) AS seconds
        FROM deck_finished_job
        WHERE id = ANY (ARRAY(SELECT (seen -> 0)::bigint FROM jsonb_array_elements(jobs) seen))
        OFFSET 0
    ) job
    WHERE repair_id = %(repair)s GROUP BY queue
"""
# The keys of `narrow` are in narrow.sql. With none, no job is read.
NARROWED = """
    WITH controls AS MATERIALIZED (SELECT deck_narrow(%(namespace)s, clock_timestamp()) AS narrow)
    SELECT queue, count(*) FILTER (WHERE paused), count(*) FILTER (WHERE limited AND NOT paused)
    FROM controls, deck_repair_batch, jsonb_array_elements(jobs) seen, LATERAL (
        SELECT queue, narrow ?| ARRAY['paused/' || task, 'group/' || group_name] AS paused,
            narrow ?| ARRAY['task/' || task, 'limit/' || group_name] AS limited
        FROM (
            SELECT queue, task, group_name FROM deck_finished_job WHERE id = (seen ->> 0)::bigint
            UNION ALL
            SELECT queue, task, group_name FROM deck_job WHERE id = (seen ->> 0)::bigint
            LIMIT 1
        ) found
    ) job
    WHERE repair_id = %(repair)s AND (SELECT narrow IS NOT NULL FROM controls) GROUP BY queue
"""


class Narrowed(NamedTuple):
    """How many of a preview's jobs in one queue have a task or group that is paused, or limited."""

    paused: int = 0
    limited: int = 0


class Timing(NamedTuple):
    """Of the jobs that a retry would put in one queue."""

    not_due: int
    with_deadline: int  # Of the others: those that fail unless they start in time.
    shortest_deadline: float | None  # In seconds.


def repair(principal: Principal, namespace: str, repair_id: int) -> Repair:
    principal.require(Permission.VIEW, namespace)
    return stored_repair(namespace, repair_id)


def running_repairs(principal: Principal, namespace: str) -> list[Repair]:
    principal.require(Permission.VIEW, namespace)
    running = Repair.objects.filter(namespace=namespace, status=Repair.Status.RUNNING)
    return list(running.defer("arguments").order_by("id"))


def timing(principal: Principal, preview: Repair) -> dict[str, Timing]:
    """By queue. Empty unless the action is one that retries."""
    principal.require(Permission.VIEW, preview.namespace)
    if preview.action not in (Repair.Action.RETRY, Repair.Action.EDIT):
        return {}
    return {row[0]: Timing(*row[1:]) for row in rows(TIMING, {"repair": preview.pk})}


def narrowed(preview: Repair) -> dict[str, Narrowed]:
    """By queue. It leaves out those with no such job."""
    found = rows(NARROWED, {"namespace": preview.namespace, "repair": preview.pk})
    return {queue: Narrowed(*counts) for queue, *counts in found if any(counts)}


def first_payloads(principal: Principal, preview: Repair) -> dict[int, str]:
    """Of a few of its finished jobs, by id."""
    principal.require(Permission.INSPECT, preview.namespace)
    batch = preview.batches.order_by("id").first()
    ids = [job[0] for job in batch.jobs] if batch else []
    stored = FinishedJob.objects.filter(id__in=ids).only("id").order_by("id")
    return {job.id: job.payload for job in stored[:SAMPLE_JOBS]}
