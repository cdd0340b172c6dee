-- Ends attempts, for workers, the sweep and cancels alike: each job is retried or moved to the
-- finished table. `reports` is a JSON list in id order; see `queues.dispatch.finish.Report`.
-- A report that names any attempt but the current one changes nothing and is not returned.
CREATE FUNCTION deck_finish(reports json) RETURNS TABLE (job_id bigint, new_state text)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN QUERY
    WITH locked AS MATERIALIZED (
        SELECT job.*, r.result, r.error, coalesce(r.final, false) AS final, ended.at
        FROM json_to_recordset(reports) AS r (
                id bigint, attempt integer, result text, error jsonb,
                final boolean, unleased boolean, ago float8
            ),
            LATERAL (SELECT moment - coalesce(r.ago, 0) * interval '1 second' AS at) ended,
            LATERAL (
                SELECT j.id, j.namespace, j.queue, j.attempt, j.spent, j.options, j.worker,
                    j.started_at, j.state = 'running' AS ran, deck_stop_reason(j, ended.at) AS stop
                FROM deck_job j
                WHERE j.id = r.id AND j.attempt = r.attempt
                    AND (j.state = 'running') <> coalesce(r.unleased, false)
                FOR UPDATE
            ) job
    ), judged AS MATERIALIZED (
        SELECT id, result, at,
            CASE
                WHEN stop IS NULL AND error IS NULL THEN 'succeeded'
                WHEN stop = 'cancelled' THEN 'cancelled'
                WHEN stop IN ('schedule_to_start', 'schedule_to_close') THEN 'failed'
                WHEN final AND stop IS NULL THEN 'failed'
                WHEN spent < deck_max_attempts(options, (
                    SELECT max_attempts FROM "Queues" q
                    WHERE q.namespace = locked.namespace AND q.name = locked.queue
                )) THEN 'scheduled'
                ELSE 'failed'
            END AS verdict,
            CASE WHEN stop IS NOT NULL OR error IS NOT NULL THEN
                '{"traceback": ""}' || coalesce(error, '{}')
                || jsonb_build_object('finished_at', at)
                || CASE WHEN ran THEN jsonb_build_object(
                    'attempt', attempt, 'worker', worker, 'started_at', started_at
                ) ELSE '{"attempt": null, "worker": null, "started_at": null}' END
                || CASE
                    WHEN stop IS NULL THEN '{}'
                    WHEN stop = 'cancelled' THEN jsonb_build_object(
                        'type', stop, 'message', 'The job was cancelled.')
                    ELSE jsonb_build_object('type', stop || '_timeout', 'message',
                        'The ' || replace(stop, '_', '-') || ' deadline passed.')
                END
            END AS entry,
            CASE WHEN stop IS NOT NULL OR error IS NOT NULL
                THEN at + deck_backoff(options, spent) END AS retry_at
        FROM locked
    ), retried AS (
        UPDATE deck_job j SET
            state = 'scheduled', ready_at = retry_at, request_id = NULL, lease_expires_at = NULL,
            errors = coalesce(j.errors, '[]') || entry,
            overdue_at = deck_waiting_deadline(j.options, j.close_by, retry_at)
        FROM judged WHERE j.id = judged.id AND verdict = 'scheduled'
    ), removed AS (
        DELETE FROM deck_job j USING judged WHERE j.id = judged.id AND verdict <> 'scheduled'
        RETURNING j.*, verdict, entry, result, at
    ), stored AS (
        INSERT INTO deck_finished_job (
            id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
            enqueued_at, run_after, ready_at, attempt, spent, worker, first_started_at,
            started_at, heartbeat_at, state, errors, error_type, result, finished_at
        )
        SELECT id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
            enqueued_at, run_after, ready_at, attempt, spent, worker, first_started_at,
            started_at, heartbeat_at, verdict,
            CASE WHEN entry IS NULL THEN errors ELSE coalesce(errors, '[]') || entry END,
            entry ->> 'type', result, greatest(at, started_at)
        FROM removed
    ), told AS MATERIALIZED (
        -- A freed slot at the cap, or a retry with a time of its own, is news to idle workers.
        SELECT count(deck_wake(namespace, queue)) FROM (
            SELECT namespace, queue, bool_or(error IS NOT NULL OR stop IS NOT NULL) AS may_retry
            FROM locked GROUP BY 1, 2
        ) touched
        WHERE may_retry OR EXISTS (
            SELECT FROM "Queues" q
            WHERE q.namespace = touched.namespace AND q.name = touched.queue
                AND q.max_workers IS NOT NULL AND deck_room(q, 1, moment) = 0
        )
    )
    SELECT id, verdict FROM told, judged;
END $$;

-- Renews the leases that a worker still holds, in id order, and says which jobs should stop.
CREATE FUNCTION deck_heartbeat(attempts json, progress boolean, default_zombie_timeout integer)
RETURNS TABLE (job_id bigint, stop text, expires_at timestamptz, renewed_at timestamptz)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN QUERY
    WITH held AS MATERIALIZED (
        SELECT job.id, coalesce((
            SELECT zombie_timeout_seconds FROM "Queues" q
            WHERE q.namespace = job.namespace AND q.name = job.queue
        ), default_zombie_timeout) AS lease
        FROM json_to_recordset(attempts) AS a (id bigint, attempt integer), LATERAL (
            SELECT j.id, j.namespace, j.queue FROM deck_job j
            WHERE j.id = a.id AND j.attempt = a.attempt AND j.state = 'running' FOR UPDATE
        ) job
    )
    UPDATE deck_job j SET
        touched = true, heartbeat_at = moment, lease_seconds = lease,
        lease_expires_at = greatest(j.lease_expires_at, moment + lease * interval '1 second'),
        overdue_at = CASE WHEN progress AND j.overdue_at > moment
            THEN deck_running_deadline(j.options, j.close_by, j.started_at, moment)
            ELSE j.overdue_at END
    FROM held WHERE j.id = held.id
    RETURNING j.id, deck_stop_reason(j, moment), j.lease_expires_at, moment;
END $$;

-- A payload arrives compressed if it can be. Trying again would take most of a large job's time.
ALTER TABLE deck_finished_job ALTER payload SET STORAGE EXTERNAL;
