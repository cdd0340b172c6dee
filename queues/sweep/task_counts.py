"""The part of counting that goes by task and group. The caller is the counts' one writer."""

from queues.db.queries import rows, to_array
from queues.dispatch.gate_totals import OTHER
from queues.models.engines import GATED

# Callers choose tasks' names. Beyond this many, a queue's attempts are counted under `OTHER`.
MOST_PER_QUEUE = 500

_GATED = ", ".join(f"'{engine}'" for engine in sorted(GATED))
_SUMS = "sum(succeeded), sum(failed), sum(timed), sum(seconds)"
_ADD = """
    succeeded = old.succeeded + excluded.succeeded, failed = old.failed + excluded.failed,
    timed = old.timed + excluded.timed, seconds = old.seconds + excluded.seconds
"""
# Clauses of `counts.FOLD`, over the changes in `folded`.
FOLD = f"""
    named AS (
        INSERT INTO deck_name_count AS old (
            namespace, kind, queue, state, digest, name, error_type, total
        )
        SELECT namespace, kind, queue, state, deck_name_digest(name, error_type), name, error_type,
            sum(part.change)
        FROM folded, deck_count_names(state, parts) part
        GROUP BY namespace, kind, queue, state, name, error_type HAVING sum(part.change) <> 0
        ON CONFLICT (namespace, kind, queue, state, digest)
        DO UPDATE SET total = old.total + excluded.total
        RETURNING id, total
    ), attempts AS (
        SELECT namespace, queue, part ->> 0 AS task, date_trunc('minute', at) AS minute,
            bool_or(engine IN ({_GATED})) AS gated,
            coalesce(sum(jobs) FILTER (WHERE state = 'succeeded'), 0) AS succeeded,
            coalesce(sum(jobs) FILTER (WHERE state <> 'succeeded'), 0) AS failed,
            coalesce(sum(jobs) FILTER (WHERE part ->> 4 IS NOT NULL), 0) AS timed,
            sum(greatest((part ->> 4)::float8, 0)) AS seconds
        FROM folded, jsonb_array_elements(parts) part, CAST(part -> 3 AS bigint) jobs
        WHERE change > 0 AND jobs > 0 AND part ->> 0 IS NOT NULL
            AND (retried OR state = 'succeeded' OR state = 'failed' AND NOT unrun)
        GROUP BY 1, 2, 3, 4
    ), listed AS (
        SELECT namespace, queue, minute, gated, succeeded, failed, timed, seconds, CASE
            WHEN known OR taken + dense_rank() OVER (
                PARTITION BY namespace, queue, known ORDER BY task
            ) <= %(most)s THEN task ELSE '{OTHER}' END AS task
        FROM (
            SELECT *, EXISTS (
                SELECT FROM deck_task_total t
                WHERE (t.namespace, t.queue, t.digest)
                    = (a.namespace, a.queue, deck_name_digest(a.task, ''))
                OFFSET 0
            ) AS known
            FROM attempts a
        ) looked_up JOIN (
            SELECT namespace, queue, (
                SELECT count(*) FROM deck_task_total t
                WHERE (t.namespace, t.queue) = (a.namespace, a.queue)
            ) AS taken
            FROM attempts a GROUP BY namespace, queue
        ) room USING (namespace, queue)
    ), task_totals AS (
        INSERT INTO deck_task_total AS old (
            namespace, queue, digest, task, gated, last_at, succeeded, failed, timed, seconds
        )
        SELECT namespace, queue, deck_name_digest(task, ''), task, bool_or(gated), now(), {_SUMS}
        FROM listed GROUP BY namespace, queue, task
        ON CONFLICT (namespace, queue, digest)
        DO UPDATE SET gated = old.gated OR excluded.gated, last_at = excluded.last_at, {_ADD}
        RETURNING id, namespace, queue, task
    ), task_minutes AS (
        INSERT INTO deck_task_minute AS old (total_id, minute, succeeded, failed, timed, seconds)
        SELECT id, minute, {_SUMS}
        FROM listed JOIN task_totals USING (namespace, queue, task) GROUP BY 1, 2
        ON CONFLICT (total_id, minute) DO UPDATE SET {_ADD}
    )
"""
# It appends what the counts lack. One snapshot shows both them and the jobs, so it needs no lock.
RECOUNT = """
    WITH jobs AS (
        SELECT state, task, group_name, '' AS error_type, count(*) AS total FROM deck_job
        WHERE namespace = %(namespace)s AND queue = %(queue)s GROUP BY 1, 2, 3
        UNION ALL
        SELECT 'failed', task, NULL, coalesce(error_type, ''), count(*) FROM deck_finished_job
        WHERE namespace = %(namespace)s AND queue = %(queue)s AND state = 'failed' GROUP BY 2, 4
    ), lacking AS (
        SELECT state, task, group_name, error_type, sum(total) AS change, row_number() OVER () AS n
        FROM (
            SELECT state, task, NULL AS group_name, error_type, total FROM jobs
            UNION ALL
            SELECT state, NULL, group_name, '', total FROM jobs WHERE group_name IS NOT NULL
            UNION ALL
            SELECT state, name, NULL, error_type, -total FROM deck_counts_by(
                'task', %(namespace)s, %(queue)s, '{scheduled,waiting,running,failed}')
            UNION ALL
            SELECT state, NULL, name, '', -total
            FROM deck_counts_by('group', %(namespace)s, %(queue)s, '{waiting,running}')
        ) each
        GROUP BY 1, 2, 3, 4 HAVING sum(total) <> 0
    )
    INSERT INTO deck_count_change (namespace, queue, engine, state, change, at, parts)
    SELECT %(namespace)s, %(queue)s, %(engine)s, state, 0, now(),
        jsonb_agg(jsonb_build_array(task, group_name, error_type, change))
    FROM lacking GROUP BY state, n / 1000
"""
# A full queue soon makes room, so that a burst of odd names does not crowd out its real tasks.
PRUNE = """
    DELETE FROM deck_task_minute WHERE minute < now() - interval '1 hour';
    DELETE FROM deck_task_total t
    WHERE last_at < now() - interval '1 hour'
        AND NOT EXISTS (SELECT FROM deck_task_minute WHERE total_id = t.id)
        AND (last_at < now() - interval '8 days' OR (namespace, queue) IN (
            SELECT namespace, queue FROM deck_task_total GROUP BY 1, 2 HAVING count(*) > %s
        ))
"""


def drop(ids: list[int]) -> None:
    if ids:
        rows("DELETE FROM deck_name_count WHERE id = ANY (%s::bigint[])", [to_array(ids)])


def recount(namespace: str, queue: str, engine: str) -> None:
    """For a queue whose jobs changed during an upgrade, under triggers that knew no tasks."""
    rows(RECOUNT, {"namespace": namespace, "queue": queue, "engine": engine})


def prune() -> None:
    rows(PRUNE, [MOST_PER_QUEUE])
