-- These functions take a sorted list of ids, with other lists in its order, and find a job's place in
-- them by bisection (`width_bucket`). A join that was planned while the table was small would read
-- the whole backlog. Reading the key's index in order also locks the jobs in id order.

-- The only way a job enters history. A verdict is [state, time, error]. With none, the attempts
-- succeeded, and any that is over or should have stopped is left alone. Returns the ids that it
-- moved, a row for each queue.
CREATE OR REPLACE FUNCTION deck_move_to_history(ids bigint[], attempts integer[], results jsonb, verdicts jsonb)
RETURNS SETOF bigint[] LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    moved record;
BEGIN
    FOR moved IN WITH removed AS (
        DELETE FROM deck_job j
        WHERE id = ANY (ids) AND j.attempt = attempts[width_bucket(id, ids)]
            AND (verdicts IS NOT NULL OR state = 'running' AND deck_may_go_on(j, moment))
        RETURNING id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
            enqueued_at, run_after, ready_at, attempt, spent, snoozes, worker, first_started_at,
            started_at, heartbeat_at, group_name, group_limit, errors, cancel_requested,
            results ->> width_bucket(id, ids) - 1 AS result,
            verdicts -> width_bucket(id, ids) - 1 AS verdict
    ), stored AS (
        INSERT INTO deck_finished_job (
            id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
            enqueued_at, run_after, ready_at, attempt, spent, snoozes, worker, first_started_at,
            started_at, heartbeat_at, group_name, group_limit, result, state, errors, error_type,
            finished_at, cancelled_late
        )
        SELECT id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
            enqueued_at, run_after, ready_at, attempt, spent, snoozes, worker, first_started_at,
            started_at, heartbeat_at, group_name, group_limit, result, coalesce(verdict ->> 0, 'succeeded'),
            coalesce(coalesce(errors, '[]') || (verdict -> 2), errors), verdict #>> '{2,type}',
            greatest(coalesce((verdict ->> 1)::timestamptz, moment), started_at),
            cancel_requested AND verdict ->> 0 = 'succeeded'
        FROM removed
        RETURNING id, namespace, queue, group_name
    )
    SELECT namespace, queue, array_agg(id) AS ids,
        array_agg(DISTINCT group_name) FILTER (WHERE group_name IS NOT NULL) AS groups,
        EXISTS (SELECT FROM deck_task_caps(namespace)) AS any_task_cap
    FROM stored GROUP BY namespace, queue
    -- A freed slot at the cap is news to idle workers.
    HAVING CASE WHEN count(*) > 0 AND EXISTS (
        SELECT FROM "Queues" q
        WHERE q.namespace = stored.namespace AND q.name = stored.queue
            AND deck_cap(q) IS NOT NULL AND deck_startable(q, 1, moment) = 0
    ) THEN deck_wake(namespace, queue) ELSE true END
    LOOP
        IF moved.groups IS NOT NULL THEN
            PERFORM deck_advance_groups(moved.namespace, moved.groups);
        END IF;
        IF moved.any_task_cap THEN
            PERFORM deck_wake_for_tasks(moved.namespace);
        END IF;
        PERFORM deck_note_successes(moved.namespace, moved.queue, moved.ids);
        RETURN NEXT moved.ids;
    END LOOP;
END $$;

-- The jobs are locked already. A verdict's time is when the next attempt is due.
CREATE OR REPLACE FUNCTION deck_reschedule(ids bigint[], verdicts jsonb, suspects boolean[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE deck_job SET
        state = 'scheduled', request_id = NULL, lease_expires_at = NULL, snoozed_at = NULL,
        alone = alone OR suspects[width_bucket(id, ids)],
        (ready_at, errors, overdue_at) = (
            SELECT due, coalesce(errors, '[]') || (verdict -> 2),
                deck_waiting_deadline(options, close_by, due)
            FROM (SELECT verdicts -> width_bucket(id, ids) - 1 AS verdict) v,
                LATERAL (SELECT (verdict ->> 1)::timestamptz AS due) d
        )
    WHERE id = ANY (ids);
END $$;

-- Likewise, but the attempt is not spent, and so is not counted on any worker.
CREATE OR REPLACE FUNCTION deck_snooze(ids bigint[], verdicts jsonb, at timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE deck_job SET
        request_id = NULL, lease_expires_at = NULL, worker = NULL, heartbeat_at = NULL,
        spent = spent - 1, snoozes = snoozes + 1, snoozed_at = at,
        (state, ready_at, overdue_at) = (
            SELECT verdict ->> 0, due, deck_waiting_deadline(options, close_by, due)
            FROM (SELECT verdicts -> width_bucket(id, ids) - 1 AS verdict) v,
                LATERAL (SELECT (verdict ->> 1)::timestamptz AS due) d
        )
    WHERE id = ANY (ids);
END $$;

-- Undoes the claim of jobs that are locked already, but for the attempt's number. One that could not
-- have gone on waiting then ends as a waiting job does. Returns each job's state.
CREATE OR REPLACE FUNCTION deck_give_back(ids bigint[]) RETURNS TABLE (job_id bigint, new_state text)
LANGUAGE plpgsql AS $$
DECLARE
    ending json;
BEGIN
    UPDATE deck_job SET
        state = 'waiting', spent = spent - 1, request_id = NULL, lease_expires_at = NULL,
        worker = NULL, heartbeat_at = NULL, first_started_at = nullif(first_started_at, started_at),
        started_at = greatest(
            nullif(first_started_at, started_at), (errors -> -1 ->> 'started_at')::timestamptz
        ),
        overdue_at = deck_waiting_deadline(options, close_by, ready_at)
    WHERE id = ANY (ids);
    SELECT json_agg(json_build_object('id', id, 'attempt', attempt, 'unleased', true) ORDER BY id)
    INTO ending FROM deck_job j WHERE id = ANY (ids) AND NOT deck_may_go_on(j, clock_timestamp());
    RETURN QUERY SELECT * FROM deck_finish(ending);
    RETURN QUERY SELECT id, state::text FROM deck_job WHERE id = ANY (ids);
END $$;

-- Ends attempts, for workers, the sweep and cancels alike: each job is retried, snoozed, given back
-- or moved to history.
-- `reports` is a JSON list in id order; see `queues.dispatch.finish.Report`.
-- A report that names any attempt but the current one changes nothing and is not returned.
CREATE OR REPLACE FUNCTION deck_finish(reports json) RETURNS TABLE (job_id bigint, new_state text)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    outcome record;
BEGIN
    FOR outcome IN WITH locked AS MATERIALIZED (
        SELECT job.*, r.result, r.error, coalesce(r.final, false) AS final, ended.at,
            r.snooze, r.unbegun, r.overtaken, coalesce(r.alone, false) AS alone,
            -- A stop replaces the error, but keeps the supervisor's word on what ended the process.
            CASE WHEN r.error ->> 'type' IN ('worker_crashed', 'worker_killed', 'worker_shutdown')
                THEN ' ' || (r.error ->> 'message') ELSE '' END AS fate
        FROM json_to_recordset(reports) AS r (
                id bigint, attempt integer, result text, error jsonb,
                final boolean, stopped boolean, unleased boolean, ago float8,
                snooze float8, unbegun boolean, alone boolean, overtaken boolean
            ),
            LATERAL (SELECT moment - coalesce(r.ago, 0) * interval '1 second' AS at) ended,
            LATERAL (
                SELECT j.id, j.namespace, j.queue, j.attempt, j.spent, j.options, j.worker,
                    j.started_at, j.task, j.group_name, j.state = 'running' AS ran,
                    -- A result in time stands, if the job never learned that it was cancelled.
                    CASE WHEN r.result IS NOT NULL AND r.stopped IS NOT TRUE AND NOT j.cancel_told
                        AND coalesce(j.overdue_at > ended.at, true)
                    THEN NULL ELSE deck_stop_reason(j, ended.at) END AS stop
                FROM deck_job j
                WHERE j.id = r.id AND j.attempt = r.attempt
                    AND (j.state = 'running') <> coalesce(r.unleased, false)
                FOR UPDATE
            ) job
    ), judged AS MATERIALIZED (
        SELECT id, attempt, result, at, alone, group_name, namespace, queue, task, started_at, ran, overtaken,
            CASE
                WHEN unbegun THEN 'unbegun'
                WHEN stop IS NULL AND snooze IS NOT NULL THEN 'snoozed'
                WHEN stop IS NULL AND error IS NULL THEN 'succeeded'
                WHEN stop = 'cancelled' THEN 'cancelled'
                WHEN deck_will_retry(spent, deck_max_attempts(options, (
                    SELECT max_attempts FROM "Queues" q
                    WHERE q.namespace = locked.namespace AND q.name = locked.queue
                )), stop, final) THEN 'retried'
                ELSE 'failed'
            END AS verdict,
            CASE WHEN stop IS NOT NULL OR error IS NOT NULL THEN
                '{"traceback": ""}' || coalesce(error, '{}')
                || jsonb_build_object('finished_at', at)
                || CASE WHEN alone THEN '{"alone": true}' ELSE '{}' END::jsonb
                || CASE WHEN ran THEN jsonb_build_object(
                    'attempt', attempt, 'worker', worker, 'started_at', started_at
                ) ELSE '{"attempt": null, "worker": null, "started_at": null}' END
                || CASE
                    WHEN stop IS NULL THEN '{}'
                    WHEN stop = 'cancelled' THEN jsonb_build_object(
                        'type', stop, 'message', 'The job was cancelled.' || fate)
                    ELSE jsonb_build_object('type', stop || '_timeout', 'message',
                        'The ' || replace(stop, '_', '-') || ' deadline passed.' || CASE
                            WHEN NOT ran AND attempt = 0 THEN ' It counts from when the job became '
                                'due, even if the transaction that enqueued it committed later.'
                            ELSE fate
                        END)
                END
            END AS entry,
            CASE WHEN stop IS NOT NULL OR error IS NOT NULL THEN at + deck_backoff(options, spent)
                -- A report that comes late must not put its job ahead of those that wait.
                WHEN snooze IS NOT NULL THEN greatest(at + snooze * interval '1 second', moment)
            END AS due
        FROM locked
    )
    SELECT CASE WHEN verdict IN ('unbegun', 'snoozed', 'retried') THEN verdict ELSE 'ended' END AS way,
        array_agg(id ORDER BY id) AS ids, array_agg(attempt ORDER BY id) AS attempts,
        jsonb_agg(result ORDER BY id) AS results, array_agg(alone ORDER BY id) AS suspects,
        count(group_name) > 0 AS any_in_group,
        jsonb_agg(jsonb_build_object(
            'namespace', namespace, 'queue', queue, 'task', task, 'group_name', group_name, 'job', id,
            'began_at', started_at, 'error_type', entry ->> 'type', 'overtaken', overtaken
        ) ORDER BY at, id) FILTER (
            WHERE CASE WHEN ran AND verdict IN ('retried', 'failed') THEN deck_notes_failures(namespace, queue) END
        ) AS failures,
        jsonb_agg(
            CASE
                WHEN verdict = 'snoozed' AND due = moment THEN jsonb_build_array('waiting', due)
                WHEN verdict IN ('snoozed', 'retried') THEN jsonb_build_array('scheduled', due)
                ELSE jsonb_build_array(verdict, at)
            END || coalesce(entry, '[]') ORDER BY id
        ) AS verdicts
    FROM judged GROUP BY 1
    LOOP
        IF outcome.failures IS NOT NULL THEN
            PERFORM deck_note_attempts(failure ->> 'namespace', jsonb_agg(failure))
            FROM jsonb_array_elements(outcome.failures) failure GROUP BY failure ->> 'namespace';
        END IF;
        IF outcome.way = 'ended' THEN
            PERFORM deck_move_to_history(outcome.ids, outcome.attempts, outcome.results, outcome.verdicts);
        ELSE
            -- A job that comes back, and the slot that it frees, are news to idle workers.
            PERFORM deck_wake(namespace, queue) FROM deck_job WHERE id = ANY (outcome.ids)
            GROUP BY namespace, queue;
            IF outcome.way = 'retried' THEN
                PERFORM deck_reschedule(outcome.ids, outcome.verdicts, outcome.suspects);
            ELSIF outcome.way = 'snoozed' THEN
                PERFORM deck_snooze(outcome.ids, outcome.verdicts, moment);
            ELSE
                RETURN QUERY SELECT * FROM deck_give_back(outcome.ids);
            END IF;
            IF outcome.any_in_group THEN
                PERFORM deck_advance_groups(namespace, array_remove(array_agg(DISTINCT group_name), NULL))
                FROM deck_job WHERE id = ANY (outcome.ids) GROUP BY namespace;
            END IF;
            PERFORM deck_wake_for_tasks(namespace)
            FROM (SELECT DISTINCT namespace FROM deck_job WHERE id = ANY (outcome.ids)) freed
            WHERE EXISTS (SELECT FROM deck_task_caps(namespace));
            CONTINUE WHEN outcome.way = 'unbegun';
        END IF;
        RETURN QUERY SELECT unnest(outcome.ids), jsonb_array_elements(outcome.verdicts) ->> 0;
    END LOOP;
END $$;

-- Renews the leases that a worker still has, and says which jobs should stop.
CREATE OR REPLACE FUNCTION deck_heartbeat(
    ids bigint[], attempts integer[], progress boolean, default_zombie_timeout integer
) RETURNS TABLE (job_id bigint, stop text, expires_at timestamptz, renewed_at timestamptz)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN QUERY
    UPDATE deck_job j SET
        touched = true, heartbeat_at = moment,
        (lease_seconds, lease_expires_at) = (
            SELECT lease, greatest(j.lease_expires_at, moment + lease * interval '1 second')
            FROM coalesce((
                SELECT zombie_timeout_seconds FROM "Queues" q
                WHERE q.namespace = j.namespace AND q.name = j.queue
            ), default_zombie_timeout) lease
        ),
        overdue_at = CASE WHEN progress AND j.overdue_at > moment
            THEN deck_running_deadline(j.options, j.close_by, j.started_at, moment)
            ELSE j.overdue_at END
    -- Naming the state would let a plan read deck_job_running instead, and lock out of order.
    WHERE j.id = ANY (ids) AND j.attempt = attempts[width_bucket(j.id, ids)]
        AND j.request_id IS NOT NULL
    RETURNING j.id, deck_stop_reason(j, moment), j.lease_expires_at, moment;
END $$;

-- deck_will_retry for a running job. It is no column of deck_heartbeat, whose shape must last: a
-- worker that an upgrade finds running still renews its leases until its jobs have finished.
CREATE OR REPLACE FUNCTION deck_will_retry_job(job bigint, stop text) RETURNS boolean
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN (
        SELECT deck_will_retry(j.spent, deck_max_attempts(j.options, q.max_attempts), stop)
        FROM deck_job j LEFT JOIN "Queues" q ON q.namespace = j.namespace AND q.name = j.queue
        WHERE j.id = job
    );
END $$;
