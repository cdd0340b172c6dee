"""What an operator can do to jobs, inside the control's transaction.

A job is named with the attempt and state in which it was seen. Each function locks the jobs that
are still like that, in id order, changes them and returns their ids. It leaves the others alone.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from queues.dispatch import finish
from queues.dispatch.database import rows
from queues.models import State


class Seen(NamedTuple):
    id: int
    attempt: int
    state: str


# One primary key look-up for each job, whatever the table's statistics say.
PIN_PLAN = """
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off
"""
# A scheduled job that has merely become due is still the job that was seen.
LOCK = """
    SELECT job.id
    FROM unnest(%(ids)s::bigint[], %(attempts)s::integer[], %(states)s::text[])
        AS seen (id, attempt, state), LATERAL (
            SELECT id, namespace, attempt, state FROM {table} WHERE id = seen.id FOR UPDATE
        ) job
    WHERE job.namespace = %(namespace)s AND job.attempt = seen.attempt
        AND job.state = ANY (%(allowed)s)
        AND (job.state = seen.state OR job.state = 'waiting' AND seen.state = 'scheduled')
"""
CANCEL = """
    UPDATE deck_job SET cancel_requested = true
    WHERE id = ANY (%(ids)s::bigint[]) AND NOT cancel_requested
    RETURNING id, attempt, state
"""


def _lock(table: str, namespace: str, jobs: Sequence[Seen], *allowed: State) -> list[int]:
    rows(PIN_PLAN)
    ids, attempts, states = map(list, zip(*sorted(jobs), strict=True))
    params: dict[str, Any] = {"ids": ids, "attempts": attempts, "states": states}
    params |= {"namespace": namespace, "allowed": [state.value for state in allowed]}
    return [row[0] for row in rows(LOCK.format(table=table), params)]


def cancel(namespace: str, jobs: Sequence[Seen]) -> list[int]:
    """A running job is only asked to stop, and keeps its slot until it does."""
    ids = _lock("deck_job", namespace, jobs, State.SCHEDULED, State.WAITING, State.RUNNING)
    marked = rows(CANCEL, {"ids": ids})
    finish.finish_locked(
        {"id": job_id, "attempt": attempt, "unleased": True}
        for job_id, attempt, state in marked
        if state != State.RUNNING
    )
    return [row[0] for row in marked]
