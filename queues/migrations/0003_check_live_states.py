from django.contrib.postgres.operations import ValidateConstraint
from django.db import migrations

# No claim ever took such a job, and someone may have meant that. As a failed job it is whole, can
# be found and retried, and does not start unasked.
FAIL_JOBS_IN_UNKNOWN_STATES = """
    WITH removed AS (
        DELETE FROM deck_job WHERE state NOT IN ('scheduled', 'waiting', 'running')
        RETURNING *, state IN ('succeeded', 'failed', 'cancelled') AS is_finished
    )
    INSERT INTO deck_finished_job (
        id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
        enqueued_at, run_after, ready_at, attempt, spent, worker, first_started_at,
        started_at, heartbeat_at, finished_at, state, error_type, errors
    )
    SELECT id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
        enqueued_at, run_after, ready_at, attempt, spent, worker, first_started_at,
        started_at, heartbeat_at, now(),
        CASE WHEN is_finished THEN state ELSE 'failed' END,
        CASE WHEN state <> 'succeeded' THEN 'unknown_state' END,
        CASE WHEN state = 'succeeded' THEN errors ELSE coalesce(errors, '[]') || jsonb_build_object(
            'type', 'unknown_state', 'traceback', '', 'finished_at', now(),
            'attempt', NULL, 'worker', NULL, 'started_at', NULL, 'message',
            'An upgrade found this job in the state ' || quote_literal(left(state, 255))
                || ', in which no worker would take it.'
        ) END
    FROM removed
"""

# After `migrate queues zero` and `migrate`, release 0.1 had no triggers, so it counted no enqueue.
# It could not claim either, so history needs no recount.
RECOUNT_LIVE_JOBS = """
    INSERT INTO deck_count_change (namespace, queue, engine, state, change, at)
    SELECT namespace, queue, engine, state, sum(change), now()
    FROM (
        SELECT namespace, queue, engine, state, count(*) AS change FROM deck_job GROUP BY 1, 2, 3, 4
        UNION ALL
        SELECT namespace, queue, engine, state, -total FROM deck_count
        UNION ALL
        SELECT namespace, queue, engine, state, -change FROM deck_count_change
    ) parts
    WHERE state IN ('scheduled', 'waiting', 'running')
    GROUP BY 1, 2, 3, 4 HAVING sum(change) <> 0
"""


class Migration(migrations.Migration):
    functions_checksum = "cfe8a5a273f8ebd9"

    dependencies = [("queues", "0002_live_states")]

    operations = [
        migrations.RunSQL([FAIL_JOBS_IN_UNKNOWN_STATES, RECOUNT_LIVE_JOBS], migrations.RunSQL.noop),
        ValidateConstraint("job", "deck_job_state"),
    ]
