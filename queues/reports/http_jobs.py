"""Jobs as the HTTP API sees them. Each read is one statement, so it finds a job that is moving."""

import json
from datetime import datetime
from typing import Any, NamedTuple

from queues.access import Permission, Principal
from queues.db.queries import rows, to_array
from queues.db.targets import Target
from queues.models.jobs import FINISHED_STATES, LIVE_STATES
from queues.reports.jobs import MOST_READ

MOST_LEASES = 50

_SHARED = """
    id, reference, queue, task, group_name, group_limit, state, spent, options::text, enqueued_at,
    heartbeat_at
"""
_STOP = "CASE state WHEN 'running' THEN deck_stop_reason(deck_job, statement_timestamp()) END"
_LIVE = f"{_SHARED}, cancel_told, {_STOP}, NULL::timestamptz, NULL::text"
_FINISHED = f"{_SHARED}, false, NULL, finished_at, error_type"
ONE = f"""
    SELECT {_LIVE}, NULL, (errors -> -1)::text FROM deck_job
    WHERE namespace = %(namespace)s AND reference = %(reference)s
    UNION ALL
    SELECT {_FINISHED}, result, (errors -> -1)::text FROM deck_finished_job
    WHERE namespace = %(namespace)s AND reference = %(reference)s
"""
# Served by deck_job_http, deck_finished_http and deck_failed_http.
_PAGE = """
    namespace = %(namespace)s AND reference IS NOT NULL AND id < %(before)s
        AND id >= %(floor)s AND state = ANY (%(states)s)
        AND (%(group)s::text IS NULL OR group_name = %(group)s)
    ORDER BY id DESC LIMIT %(size)s
"""
PAGE = f"""
    (SELECT {_LIVE} FROM deck_job WHERE %(live)s AND {_PAGE})
    UNION ALL
    (SELECT {_FINISHED} FROM deck_finished_job WHERE %(finished)s AND {_PAGE})
    ORDER BY id DESC LIMIT %(size)s
"""
# A group has no index, so a search for one goes no further back than this id.
_FLOOR = """
    SELECT id FROM {} WHERE namespace = %(namespace)s AND reference IS NOT NULL AND id < %(before)s
    ORDER BY id DESC OFFSET %(most_read)s - 1 LIMIT 1
"""
FLOOR = f"""
    SELECT greatest(
        CASE WHEN %(live)s THEN ({_FLOOR.format("deck_job")}) END,
        CASE WHEN %(finished)s THEN ({_FLOOR.format("deck_finished_job")}) END, 0
    )
"""
LIVE_ATTEMPTS = """
    SELECT id, attempt, spent, worker, reference, queue, task, state, options::text FROM deck_job
    WHERE id = ANY (%(ids)s::bigint[]) AND namespace = %(namespace)s AND engine = 'http'
"""
ATTEMPTS = f"""
    {LIVE_ATTEMPTS}
    UNION ALL
    SELECT id, attempt, spent, worker, reference, queue, task, state, NULL FROM deck_finished_job
    WHERE id = ANY (%(ids)s::bigint[]) AND namespace = %(namespace)s AND engine = 'http'
"""
LEASES = """
    SELECT id, attempt, spent, engine, task, worker, started_at, lease_expires_at, stop
    FROM deck_running(%s, %s) ORDER BY ready_at, id LIMIT %s
"""


class HttpJob(NamedTuple):
    id: int
    reference: str
    queue: str
    task: str
    group: str | None
    group_limit: int | None
    state: str
    spent: int
    options_json: str | None
    enqueued_at: datetime
    heartbeat_at: datetime | None
    cancel_told: bool
    stop: str | None
    finished_at: datetime | None
    error_type: str | None
    result_json: str | None = None  # Like the error, left out of lists.
    error_json: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        return json.loads(self.options_json) if self.options_json else {}


class LatestAttempt(NamedTuple):
    id: int
    attempt: int
    spent: int
    worker: str | None
    reference: str
    queue: str
    task: str
    state: str
    options_json: str | None


class Running(NamedTuple):
    id: int
    attempt: int
    spent: int
    engine: str
    task: str
    worker: str
    started_at: datetime
    expires_at: datetime
    stop: str | None


def find(principal: Principal, namespace: str, reference: str) -> HttpJob | None:
    principal.require(Permission.INSPECT, namespace)
    found = rows(ONE, {"namespace": namespace, "reference": reference})
    return HttpJob(*found[0]) if found else None


def newest(
    principal: Principal,
    namespace: str,
    states: list[str],
    before: int,
    size: int,
    group: str | None = None,
) -> tuple[list[HttpJob], int | None]:
    """A page, and the next page's `before`. With a group, even an empty page may have one."""
    principal.require(Permission.INSPECT, namespace)
    params = {"namespace": namespace, "states": states, "before": before, "group": group}
    # A table that cannot match would otherwise be read to its end.
    params["live"] = any(state in LIVE_STATES for state in states)
    params["finished"] = any(state in FINISHED_STATES for state in states)
    floor = rows(FLOOR, params | {"most_read": MOST_READ})[0][0] if group else 0
    jobs = [HttpJob(*row) for row in rows(PAGE, params | {"floor": floor, "size": size + 1})]
    return jobs[:size], jobs[size - 1].id if len(jobs) > size else floor or None


def latest_attempts(
    principal: Principal, namespace: str, job_ids: set[int]
) -> dict[int, LatestAttempt]:
    principal.require(Permission.WORK, namespace)
    found: dict[int, LatestAttempt] = {}
    # The jobs are nearly always live, and planning for both tables costs more than the read.
    for query in (LIVE_ATTEMPTS, ATTEMPTS):
        if missing := list(job_ids - found.keys()):
            params = {"namespace": namespace, "ids": to_array(missing)}
            found |= {row[0]: LatestAttempt(*row) for row in rows(query, params)}
    return found


def running(principal: Principal, target: Target) -> list[Running]:
    """The queue's first leases, those of Django workers included."""
    principal.require(Permission.VIEW, target.namespace)
    return list(map(Running._make, rows(LEASES, [target.namespace, target.queue, MOST_LEASES])))
