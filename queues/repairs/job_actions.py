"""What an operator can do to jobs, inside the control's transaction.

A job is named with the attempt and state in which it was seen. Each function locks the jobs that
are still like that, in id order, changes them and returns their ids. It leaves the others alone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from queues.db.queries import USE_INDEXES, private_rows, rows, to_array, to_json
from queues.dispatch import finish
from queues.models import FinishedJob, LargePayload, Repair, State
from queues.models.jobs import FINISHED_STATES, LIVE_STATES

Action = Repair.Action

APPLIES_TO: dict[Action, tuple[State, ...]] = {
    Action.RETRY: (State.FAILED, State.CANCELLED),
    Action.EDIT: (State.FAILED, State.CANCELLED),
    Action.RUN_NOW: (State.SCHEDULED,),
    Action.CANCEL: LIVE_STATES,
    Action.PURGE: FINISHED_STATES,
}


class Seen(NamedTuple):
    id: int
    attempt: int
    state: str


# One primary key look-up for each job, whatever the table's statistics say.
PIN_PLAN = f"{USE_INDEXES}; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"
# A scheduled job that has merely become due is still the job that was seen.
LOCK = """
    SELECT job.id
    FROM jsonb_array_elements(%(jobs)s::jsonb) seen, LATERAL (
        SELECT id, namespace, attempt, state FROM {table} WHERE id = (seen ->> 0)::bigint FOR UPDATE
    ) job
    WHERE job.namespace = %(namespace)s AND job.attempt = (seen ->> 1)::integer
        AND (job.state = seen ->> 2 OR job.state = 'waiting' AND seen ->> 2 = 'scheduled')
"""
CANCEL = """
    UPDATE deck_job SET cancel_requested = true
    WHERE id = ANY (%(ids)s::bigint[]) AND NOT cancel_requested
    RETURNING id, attempt, state
"""
# The attempt number carries on, so a worker that lost an earlier lease stays fenced out.
# A job that never started is still due when it was, which Run now may have brought forward.
# Jobs that died together would do so again, unless each runs alone.
RETRY = """
    WITH moved AS (
        DELETE FROM deck_finished_job WHERE id = ANY (%(ids)s::bigint[]) RETURNING *
    ), added AS (
        INSERT INTO deck_job (
            id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
            enqueued_at, run_after, attempt, worker, first_started_at, started_at, errors,
            group_name, group_limit, snoozes, alone, spent, ready_at, state, close_by, overdue_at
        )
        SELECT id, namespace, queue, engine, task, coalesce(edit.payload, moved.payload), priority,
            reference, nonce, options,
            enqueued_at, run_after, attempt, worker, first_started_at, started_at, errors,
            group_name, group_limit, snoozes, coalesce(errors @> '[{"alone": true}]', false), 0,
            initial.*
        FROM moved,
            LATERAL (SELECT (%(payloads)s::jsonb ->> id::text) AS payload) edit,
            deck_initial_state(
                options, CASE WHEN attempt = 0 THEN moved.ready_at END, statement_timestamp()
            ) initial
        RETURNING namespace, queue
    )
    SELECT deck_wake(namespace, queue) FROM added GROUP BY namespace, queue
"""
# The overall deadline counts from when a job is first due, so between attempts it stays put.
RUN_NOW = """
    WITH due AS (
        SELECT id, least(ready_at, statement_timestamp()) AS at, least(
            close_by, deck_deadline(options, 'schedule_to_close', statement_timestamp())
        ) AS close_by
        FROM deck_job WHERE id = ANY (%(ids)s::bigint[])
    ), moved AS (
        UPDATE deck_job job SET state = 'waiting', ready_at = due.at, close_by = due.close_by,
            overdue_at = deck_waiting_deadline(options, due.close_by, due.at)
        FROM due WHERE job.id = due.id
        RETURNING namespace, queue
    )
    SELECT deck_wake(namespace, queue) FROM moved GROUP BY namespace, queue
"""
PURGE = "DELETE FROM deck_finished_job WHERE id = ANY (%(ids)s::bigint[])"


def _lock(action: Action, namespace: str, jobs: Sequence[Seen]) -> list[int]:
    table = "deck_job" if APPLIES_TO[action][0] in LIVE_STATES else "deck_finished_job"
    rows(PIN_PLAN)
    return [
        row[0]
        for row in rows(
            LOCK.format(table=table), {"jobs": to_json(sorted(jobs)), "namespace": namespace}
        )
    ]


def retry(namespace: str, jobs: Sequence[Seen]) -> list[int]:
    """Each job waits again under its own id, with all of its attempts and fresh deadlines."""
    ids = _lock(Action.RETRY, namespace, jobs)
    rows(RETRY, {"ids": to_array(ids), "payloads": "{}"})
    return ids


def edit(namespace: str, jobs: Sequence[Seen], rewrite: Callable[[str], str | None]) -> list[int]:
    """Retry each job with the payload that `rewrite` makes of its own. None leaves it alone."""
    stored = FinishedJob.objects.filter(id__in=_lock(Action.EDIT, namespace, jobs))
    payloads = {
        job.id: payload
        for job in stored.only("id")
        if (payload := rewrite(job.payload)) is not None
    }
    LargePayload.objects.filter(job_id__in=payloads).delete()
    private_rows(RETRY, {"ids": to_array(list(payloads)), "payloads": to_json(payloads)})
    return list(payloads)


def run_now(namespace: str, jobs: Sequence[Seen]) -> list[int]:
    """The jobs become due. Holds and limits still decide when they start."""
    ids = _lock(Action.RUN_NOW, namespace, jobs)
    rows(RUN_NOW, {"ids": to_array(ids)})
    return ids


def cancel(namespace: str, jobs: Sequence[Seen]) -> list[int]:
    """A running job is only asked to stop, and keeps its slot until it does."""
    marked = rows(CANCEL, {"ids": to_array(_lock(Action.CANCEL, namespace, jobs))})
    finish.finish_locked(
        {"id": job_id, "attempt": attempt, "unleased": True}
        for job_id, attempt, state in marked
        if state != State.RUNNING
    )
    return [row[0] for row in marked]


def purge(namespace: str, jobs: Sequence[Seen]) -> list[int]:
    ids = _lock(Action.PURGE, namespace, jobs)
    rows(PURGE, {"ids": to_array(ids)})
    return ids
