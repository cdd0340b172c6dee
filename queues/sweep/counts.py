"""The sweep's work on counts: folding changes into totals and minutes."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from queues.access import SYSTEM
from queues.audit.namespaces import add_if_missing
from queues.db.queries import rows
from queues.db.targets import create_rows
from queues.models import CountChange
from queues.models.jobs import LIVE_STATES
from queues.sweep import task_counts

BATCH = 50_000
BATCH_PARTS = 50_000

FOLD = f"""
    WITH seen AS (
        SELECT ctid, sum(most_parts) OVER (ROWS UNBOUNDED PRECEDING) - most_parts AS parts_before
        FROM deck_count_change, least(abs(change), pg_column_size(parts)) most_parts
        LIMIT %(batch)s
    ), folded AS (
        DELETE FROM deck_count_change
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM seen WHERE parts_before < %(parts)s))
        RETURNING *
    ), totals AS (
        INSERT INTO deck_count AS old (namespace, queue, engine, state, total, entered)
        SELECT namespace, queue, engine, state, sum(change), sum(greatest(change, 0))
        FROM folded GROUP BY 1, 2, 3, 4
        ON CONFLICT (namespace, queue, engine, state)
        DO UPDATE SET total = old.total + excluded.total, entered = old.entered + excluded.entered
    ), minutes AS (
        INSERT INTO deck_minute AS old (
            namespace, queue, minute, succeeded, failed, retried, unrun, delivered
        )
        SELECT namespace, queue, date_trunc('minute', at),
            coalesce(sum(change) FILTER (WHERE state = 'succeeded'), 0),
            coalesce(sum(change) FILTER (WHERE state = 'failed' AND NOT unrun), 0),
            coalesce(sum(change) FILTER (WHERE retried), 0),
            coalesce(sum(change) FILTER (WHERE unrun), 0),
            coalesce(sum(change) FILTER (WHERE state = 'delivered'), 0)
        FROM folded WHERE retried OR (state IN ('succeeded', 'failed', 'delivered') AND change > 0)
        GROUP BY 1, 2, 3
        ON CONFLICT (namespace, queue, minute) DO UPDATE SET
            succeeded = old.succeeded + excluded.succeeded, failed = old.failed + excluded.failed,
            retried = old.retried + excluded.retried, unrun = old.unrun + excluded.unrun,
            delivered = old.delivered + excluded.delivered
    ), {task_counts.FOLD}
    SELECT count(*), (SELECT count(*) FROM seen), ARRAY(SELECT id FROM named WHERE total = 0),
        array_agg(DISTINCT ARRAY[namespace, queue, engine]) FILTER (WHERE parts IS NULL)
    FROM folded
"""
QUEUES_WITHOUT_A_ROW = """
    SELECT DISTINCT namespace, queue FROM deck_count counted
    WHERE total > 0 AND NOT EXISTS (
        SELECT FROM "Queues" q JOIN deck_namespace n ON n.name = q.namespace
        WHERE q.namespace = counted.namespace AND q.name = counted.queue
    )
    ORDER BY 1
"""
SAMPLE = """
    INSERT INTO deck_sampled_minute VALUES (date_trunc('minute', now())) ON CONFLICT DO NOTHING;
    INSERT INTO deck_minute AS old (namespace, queue, minute, waiting, oldest_wait_seconds)
    SELECT namespace, queue, date_trunc('minute', now()), sum(total),
        greatest(extract(epoch FROM now() - (
            SELECT min(since) FROM deck_waits(counted.namespace, counted.queue, counted.queue)
        )), 0)
    FROM deck_counts() counted WHERE state = 'waiting' AND total > 0 GROUP BY 1, 2
    ON CONFLICT (namespace, queue, minute) DO UPDATE SET
        waiting = greatest(old.waiting, excluded.waiting),
        oldest_wait_seconds = greatest(old.oldest_wait_seconds, excluded.oldest_wait_seconds)
"""
LIVE = "SELECT 1 FROM deck_counts() WHERE namespace = %s AND state = ANY (%s) AND total > 0"
# Folding and dropping write the same rows in no set order.
ONE_WRITER = "SELECT pg_advisory_xact_lock(hashtextextended('deck counts', 0))"
DROP_EMPTY = """
    WITH empty AS (
        SELECT namespace, queue, state FROM deck_counts()
        WHERE namespace = %(namespace)s AND (%(only)s::text[] IS NULL OR queue = ANY (%(only)s))
        GROUP BY 1, 2, 3 HAVING bool_and(total = 0)
    ), changes AS (
        DELETE FROM deck_count_change WHERE (namespace, queue, state) IN (TABLE empty)
    ), named AS (
        DELETE FROM deck_name_count WHERE (namespace, queue, state) IN (TABLE empty)
    )
    DELETE FROM deck_count WHERE (namespace, queue, state) IN (TABLE empty)
"""


def fold() -> bool:
    if not CountChange.objects.exists():  # An idle Deck need not plan `FOLD` every second.
        return False
    rows(ONE_WRITER)
    sizes = {"batch": BATCH, "parts": BATCH_PARTS, "most": task_counts.MOST_PER_QUEUE}
    [(folded, seen, emptied, undivided)] = rows(FOLD, sizes)
    task_counts.drop(emptied)
    for namespace, queue, engine in undivided or ():
        task_counts.recount(namespace, queue, engine)
    if folded:
        for namespace, found in groupby(rows(QUEUES_WITHOUT_A_ROW), itemgetter(0)):
            add_if_missing(SYSTEM, namespace, "A job was enqueued in it.")
            create_rows(namespace, [queue for _, queue in found])
    return bool(folded == BATCH or folded < seen or undivided)


def prune_tasks() -> bool:
    rows(ONE_WRITER)
    task_counts.prune()
    return False


def sample_backlogs() -> bool:
    rows(ONE_WRITER)
    rows(SAMPLE)
    return False


def has_live_jobs(namespace: str) -> bool:
    return bool(rows(LIVE, [namespace, [state.value for state in LIVE_STATES]]))


def drop_empty(namespace: str, only: Sequence[str] | None = None) -> None:
    """Forget a namespace's counts, or `only` some queues'.

    But not those of a job that is being enqueued just now.
    """
    rows(ONE_WRITER)
    rows(DROP_EMPTY, {"namespace": namespace, "only": None if only is None else list(only)})
