"""Reads the journals and the tables, with none of Deck's code or functions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from chaos import handler
from chaos.database import Database
from chaos.records import AuditRow, Evidence, Harm, LeaseChange, Run, StoredJob

JOBS = """
    SELECT id, coalesce(payload::json #>> '{args,0,number}', payload::json ->> 'number')::integer,
        state, attempt, result::json, coalesce(errors, '[]')
    FROM (
        SELECT id, payload, state, attempt, NULL AS result, errors FROM deck_job
        UNION ALL
        SELECT id, payload, state, attempt, result, errors FROM deck_finished_job
    ) jobs
"""
LEASES = """
    SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin))::float8, change, job, attempt, queue,
        substring(worker FROM ':([0-9]+):[0-9a-f]+$')::integer, task, group_name,
        extract(epoch FROM started_at)::float8
    FROM chaos_lease ORDER BY 1, 2
"""
UNCHARGED = "SELECT job, array_agg(attempt) FROM chaos_lease WHERE uncharged GROUP BY 1"
GIVEN_BACK = "SELECT count(*) FROM chaos_lease WHERE uncharged AND NOT snoozed"
AUDIT = """
    SELECT actor, extract(epoch FROM at)::float8, regexp_replace(action, '^(task|group)_', ''),
        coalesce(queue, 'tasks/' || task, 'groups/' || group_name), subject, after
    FROM deck_audit_entry WHERE entrance = 'api'
"""
COUNTERS = """
    SELECT concat_ws('/', queue, engine, state), sum(total)::bigint FROM (
        SELECT queue, engine, state, total FROM deck_count
        UNION ALL
        SELECT queue, engine, state, change FROM deck_count_change
    ) parts GROUP BY 1
"""
COUNTED = """
    SELECT concat_ws('/', queue, engine, state), count(*) FROM (
        SELECT queue, engine, state FROM deck_job
        UNION ALL
        SELECT queue, engine, state FROM deck_finished_job
    ) jobs GROUP BY 1
"""
# Tasks are counted while unfinished or failed, and groups while waiting or running.
NAME_COUNTERS = """
    SELECT concat_ws('/', queue, state, kind, name, error_type), sum(total)::bigint FROM (
        SELECT queue, state, kind, name, error_type, total FROM deck_name_count
        UNION ALL
        SELECT queue, state, kind, name, coalesce(part ->> 2, ''), (part ->> 3)::bigint
        FROM deck_count_change, jsonb_array_elements(parts) part,
            LATERAL (VALUES ('task', part ->> 0), ('group', part ->> 1)) named (kind, name)
        WHERE name IS NOT NULL AND state NOT IN ('succeeded', 'cancelled')
            AND (kind = 'task' OR state <> 'scheduled')
    ) parts GROUP BY 1
"""
NAMES_COUNTED = """
    SELECT concat_ws('/', queue, state, kind, name, error_type), count(*) FROM (
        SELECT queue, state, 'task' AS kind, task AS name, '' AS error_type FROM deck_job
        UNION ALL
        SELECT queue, state, 'group', group_name, '' FROM deck_job
        WHERE group_name IS NOT NULL AND state <> 'scheduled'
        UNION ALL
        SELECT queue, state, 'task', task, coalesce(error_type, '') FROM deck_finished_job
        WHERE state = 'failed'
    ) jobs GROUP BY 1
"""


def collect(evidence: Evidence, database: Database, folder: Path) -> None:
    """Call this once nothing is writing."""
    evidence.runs = list(map(Run._make, handler.read(folder, "runs")))
    for start, end, pid in handler.read(folder, "stalls"):
        evidence.harms.append(Harm(pid, "frozen", start, end))
    [(evidence.given_back,)] = database.rows(GIVEN_BACK)
    uncharged = dict(database.rows(UNCHARGED))

    def counted(job: int, attempt: int) -> int:
        """As handlers count. Had a lease that went back run too, its number would run twice."""
        return attempt - sum(earlier < attempt for earlier in uncharged.get(job, ()))

    for job in map(StoredJob._make, database.rows(JOBS)):
        for error in job.errors:
            error["attempt"] = error["attempt"] and counted(job.id, error["attempt"])
        evidence.jobs.append(job._replace(attempt=counted(job.id, job.attempt)))
    evidence.leases = [
        lease._replace(attempt=counted(lease.job, lease.attempt))
        for lease in map(LeaseChange._make, database.rows(LEASES))
    ]
    evidence.audit = list(map(AuditRow._make, database.rows(AUDIT)))
    collect_counts(evidence, database.rows)


def collect_counts(evidence: Evidence, rows: Callable[[str], list[Any]]) -> None:
    evidence.counters = dict(rows(COUNTERS) + rows(NAME_COUNTERS))
    evidence.counted = dict(rows(COUNTED) + rows(NAMES_COUNTED))
