"""Counts what gates report of their jobs.

A gate sends totals since its start, and Deck counts only their rise. So a report may be lost,
repeated or overtaken.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from queues.db.queries import private_rows, rows, to_json
from queues.db.transactions import short_transaction
from queues.errors import Busy
from queues.models import Engine, GateFailure

MOST_PER_GATE = 5000
MOST_FAILURES_PER_QUEUE = 200
OTHER = "(other)"
# More than any gate does between two reports, and too little to overflow a counter.
LARGEST_RISE = 10**10
# A gate's totals are counted at most five times a second, after a burst.
PACE = timedelta(seconds=0.2)
BURST = 25 * PACE

# The lock keeps the namespace from being deleted under the rows that follow. The gate is waiting
# for its holds, so no wait here is long.
BEGIN = """
    SET LOCAL lock_timeout = '1s';
    INSERT INTO deck_gate_totals AS old (namespace, worker, paced_until)
    SELECT name, %(worker)s, now() FROM deck_namespace WHERE name = %(namespace)s FOR KEY SHARE
    ON CONFLICT (namespace, worker) DO NOTHING
"""
READ = """
    SELECT counted::text, paced_until, now(), ARRAY(
        SELECT name::text FROM "Queues"
        WHERE namespace = %(namespace)s AND name = ANY (%(queues)s) AND gated_engines ? %(engine)s
    )
    FROM deck_gate_totals WHERE namespace = %(namespace)s AND worker = %(worker)s FOR UPDATE
"""
STORE = """
    UPDATE deck_gate_totals SET counted = %(counted)s, paced_until = %(paced_until)s
    WHERE namespace = %(namespace)s AND worker = %(worker)s
"""
# The jobs enter a state and leave it at once, since Deck does not store them. From here on they
# are counted as Deck's own are.
COUNT = """
    INSERT INTO deck_count_change (namespace, queue, engine, state, change, at, retried, parts)
    SELECT %(namespace)s, queue, %(engine)s, replace(outcome, 'retried', 'scheduled'), sign * jobs,
        at, outcome = 'retried' AND sign > 0,
        jsonb_build_array(jsonb_build_array(task, NULL, NULL, sign * jobs))
    FROM unnest(%(queues)s::text[], %(outcomes)s::text[], %(times)s::timestamptz[],
            %(jobs)s::bigint[], %(tasks)s::text[]) AS risen (queue, outcome, at, jobs, task),
        unnest(ARRAY[1, -1]) AS sign
"""
# It keeps the bound on a queue's rows exact, and spares them a lock order.
ONE_WRITER = "SELECT pg_advisory_xact_lock(hashtextextended('deck gate failures/' || %s, 0))"
ADD_FAILURES = """
    INSERT INTO deck_gate_failure AS old (
        namespace, queue, kind, engine, task, error_type, failed, retried, first_at, last_at,
        message, traceback
    )
    SELECT %s, queue, kind, %s, task, error_type, sum(failed), sum(retried), min(at), max(at),
        (array_agg(message ORDER BY message || traceback = '', at DESC))[1],
        (array_agg(traceback ORDER BY message || traceback = '', at DESC))[1]
    FROM jsonb_to_recordset(%s::jsonb) AS risen (
        queue text, kind text, task text, error_type text, failed bigint, retried bigint,
        at timestamptz, message text, traceback text
    )
    GROUP BY queue, kind, task, error_type
    ON CONFLICT (namespace, queue, kind) DO UPDATE SET
        failed = old.failed + excluded.failed, retried = old.retried + excluded.retried,
        first_at = least(old.first_at, excluded.first_at),
        last_at = greatest(old.last_at, excluded.last_at),
        (message, traceback) = (
            SELECT * FROM (
                VALUES (excluded.message, excluded.traceback), (old.message, old.traceback)
            ) AS example (message, traceback)
            ORDER BY message || traceback = '' LIMIT 1
        )
"""


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    RETRIED = "retried"  # The attempt failed, and the engine will make another.
    DELIVERED = "delivered"  # A Kafka record was given to the application.


@dataclass(frozen=True)
class Total:
    queue: str
    outcome: Outcome
    count: int
    task: str = ""
    error_type: str = ""
    # How much of it the gate knows that Deck has counted, in case Deck no longer remembers.
    acknowledged: int = 0
    seconds_ago: float = 0  # Of the latest.
    message: str = ""
    traceback: str = ""


def count(namespace: str, worker: str, engine: Engine, totals: Sequence[Total]) -> bool:
    """False, and nothing is counted, if the gate should send these again later."""
    asked = {"namespace": namespace, "worker": worker, "engine": engine.value}
    try:
        with short_transaction():
            rows(BEGIN, asked)
            if not (found := rows(READ, asked | {"queues": [total.queue for total in totals]})):
                return False
            [(stored, paced_until, at, served)] = found
            if paced_until > at + BURST:
                return False
            counted = json.loads(stored)
            rises = list(_rises([one for one in totals if one.queue in served], counted))
            paced_until = max(paced_until, at) + PACE
            rows(STORE, asked | {"counted": to_json(counted), "paced_until": paced_until})
            _count(asked, rises, at)
            if failures := [r for r in rises if r.outcome in (Outcome.FAILED, Outcome.RETRIED)]:
                _add_failures(namespace, engine, failures, at)
    except Busy:
        return False
    return True


def _rises(totals: Sequence[Total], counted: dict[str, int]) -> Iterator[Total]:
    """Each with only the count that is new. Brings `counted` up to date."""
    for total in totals:
        key = _digest(total.queue, total.outcome, total.task, total.error_type)
        rise = total.count - max(counted.get(key, 0), total.acknowledged)
        if rise > 0 and (key in counted or len(counted) < MOST_PER_GATE):
            counted[key] = total.count
            yield replace(total, count=min(rise, LARGEST_RISE))


def _count(asked: dict[str, str], rises: list[Total], at: datetime) -> None:
    columns = {
        "queues": [rise.queue for rise in rises],
        "outcomes": [rise.outcome.value for rise in rises],
        "times": [_time(rise, at) for rise in rises],
        "tasks": [rise.task for rise in rises],
        "jobs": [rise.count for rise in rises],
    }
    rows(COUNT, {**asked, **columns})


def _add_failures(namespace: str, engine: Engine, rises: list[Total], at: datetime) -> None:
    rows(ONE_WRITER, [namespace])
    stored = GateFailure.objects.filter(namespace=namespace, queue__in={r.queue for r in rises})
    kinds = set(stored.values_list("queue", "kind"))
    per_queue = Counter(queue for queue, _ in kinds)
    added: list[dict[str, Any]] = []
    for rise in rises:
        task, error_type = rise.task, rise.error_type
        if (key := (rise.queue, _digest(engine, task, error_type))) not in kinds:
            if per_queue[rise.queue] < MOST_FAILURES_PER_QUEUE:
                kinds.add(key)
                per_queue[rise.queue] += 1
            else:
                task = error_type = OTHER
        added.append(
            {
                "queue": rise.queue,
                "kind": _digest(engine, task, error_type),
                "task": task,
                "error_type": error_type,
                "failed": rise.count if rise.outcome is Outcome.FAILED else 0,
                "retried": rise.count if rise.outcome is Outcome.RETRIED else 0,
                "at": _time(rise, at).isoformat(),
                "message": rise.message,
                "traceback": rise.traceback,
            }
        )
    private_rows(ADD_FAILURES, [namespace, engine.value, to_json(added)])


def _time(total: Total, at: datetime) -> datetime:
    """So that what failed during an outage of Deck's does not read as failing now."""
    return at - timedelta(seconds=total.seconds_ago)


def _digest(*parts: str) -> str:
    return hashlib.sha256(to_json(parts).encode()).hexdigest()[:16]
