"""The sweep's work on old rows. Failed jobs, pauses and the audit are never pruned."""

from queues.db.queries import rows

BATCH = 5000

# Served by deck_finished_by_state, one queue and state at a time.
JOBS = """
    WITH pruned AS (
        DELETE FROM deck_finished_job WHERE id = ANY (ARRAY(
            SELECT old.id
            FROM (
                SELECT DISTINCT namespace, queue, state FROM deck_count
                WHERE state IN ('succeeded', 'cancelled') AND total > 0
            ) kept
            JOIN deck_namespace n ON n.name = kept.namespace,
            LATERAL (
                SELECT id FROM deck_finished_job j
                WHERE j.namespace = kept.namespace AND j.queue = kept.queue AND j.state = kept.state
                    AND j.finished_at < now() - n.retention_days * interval '1 day'
                ORDER BY j.finished_at LIMIT %(batch)s FOR UPDATE SKIP LOCKED
            ) old
            LIMIT %(batch)s
        ))
        RETURNING 1
    )
    SELECT count(*) FROM pruned
"""
MINUTES = """
    WITH pruned AS (
        DELETE FROM deck_minute WHERE id = ANY (ARRAY(
            SELECT id FROM deck_minute WHERE minute < now() - interval '8 days' LIMIT %(batch)s
        ))
        RETURNING 1
    )
    SELECT count(*) FROM pruned
"""
SAMPLED_MINUTES = "DELETE FROM deck_sampled_minute WHERE minute < now() - interval '8 days'"
# A silent gate may still be consuming, so only an operator removes it. A silent HTTP worker is
# kept for long, because its SDK never registers twice. The gates that left a queue last are kept,
# since their reports are all that Deck knows of it.
WORKERS = """
    DELETE FROM deck_worker w
    WHERE (gone_at < now() - interval '1 hour' AND NOT EXISTS (
            SELECT FROM jsonb_array_elements_text(w.queues) served
            JOIN "Queues" q ON q.namespace = w.namespace AND q.name = served
            WHERE q.gated_engines ? w.engine AND NOT EXISTS (
                SELECT FROM deck_worker later
                WHERE later.namespace = w.namespace AND later.engine = w.engine
                    AND later.last_seen_at > w.last_seen_at + interval '1 hour'
                    AND later.queues ? served
            )
        ))
        OR (engine = 'django' AND last_seen_at < now() - interval '1 hour')
        OR (engine = 'http' AND last_seen_at < now() - interval '30 days')
"""
# A gate that was forgotten may come back, with its totals since its start.
GATE_TOTALS = """
    DELETE FROM deck_gate_totals t WHERE paced_until < now() - interval '8 days'
        AND NOT EXISTS (SELECT FROM deck_worker WHERE namespace = t.namespace AND name = t.worker)
"""
GATE_FAILURES = """
    DELETE FROM deck_gate_failure WHERE id = ANY (ARRAY(
        SELECT f.id FROM deck_gate_failure f JOIN deck_namespace n ON n.name = f.namespace
        WHERE last_at < now() - n.retention_days * interval '1 day' FOR UPDATE OF f SKIP LOCKED
    ))
"""
JOB_PROGRESS = """
    DELETE FROM deck_job_progress WHERE id = ANY (ARRAY(
        SELECT id FROM deck_job_progress p WHERE NOT EXISTS (
            SELECT FROM deck_job j
            WHERE j.id = p.job_id AND j.attempt = p.attempt AND j.request_id IS NOT NULL OFFSET 0
        ) FOR UPDATE SKIP LOCKED
    ))
"""

# Long after a form's signature has expired.
CONFIRMATIONS = "DELETE FROM deck_confirmation WHERE at < now() - interval '1 day'"


def prune() -> bool:
    rows(CONFIRMATIONS)
    rows(WORKERS)
    rows(GATE_TOTALS)
    rows(GATE_FAILURES)
    rows(SAMPLED_MINUTES)
    rows(JOB_PROGRESS)
    pruned = [rows(sql, {"batch": BATCH})[0][0] for sql in (JOBS, MINUTES)]
    return BATCH in pruned
