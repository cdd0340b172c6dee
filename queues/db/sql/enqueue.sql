-- A job as it starts out, when it is enqueued or retried. The planner inlines it into each caller.
CREATE OR REPLACE FUNCTION deck_initial_state(options jsonb, run_after timestamptz, at timestamptz)
RETURNS TABLE (ready_at timestamptz, state text, close_by timestamptz, overdue_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT due, CASE WHEN due > at THEN 'scheduled' ELSE 'waiting' END,
        close_by, deck_waiting_deadline(options, close_by, due)
    FROM (SELECT greatest(deck_readable(run_after), at) AS due) d,
        LATERAL (SELECT deck_deadline(options, 'schedule_to_close', due) AS close_by) c
$$;

-- One job, with nothing to unpack. If its reference is taken the id is null, and the caller must
-- roll back, since a large payload has been stored by then.
CREATE OR REPLACE FUNCTION deck_enqueue_one(
    ns text, job_engine text, q text, job_task text, job_payload text, job_nonce bigint,
    wake boolean, job_priority integer, job_options jsonb, after timestamptz, grp text, grp_limit integer,
    job_reference text, OUT job_id bigint, OUT at timestamptz
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    at := clock_timestamp();
    INSERT INTO deck_job (
        namespace, engine, queue, task, payload, nonce, priority, options, run_after,
        reference, group_name, group_limit, enqueued_at, ready_at, state, close_by, overdue_at
    )
    SELECT ns, job_engine, q, job_task, job_payload, nullif(job_nonce, 0), job_priority,
        job_options, after, job_reference, grp, grp_limit, at, initial.*
    FROM deck_initial_state(job_options, after, at) initial
    ON CONFLICT (namespace, reference) WHERE reference IS NOT NULL DO NOTHING
    RETURNING id INTO job_id;
    IF wake THEN
        PERFORM deck_wake(ns, q);
    END IF;
END $$;

-- `series` is a JSON list of `queues.dispatch.enqueue.Kind`, each with the payloads and nonces of
-- its jobs. Ids rise in that order.
CREATE OR REPLACE FUNCTION deck_enqueue_many(
    ns text, job_engine text, series json, wake json, OUT ids bigint[], OUT at timestamptz
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    at := clock_timestamp();
    WITH added AS (
        INSERT INTO deck_job (
            namespace, engine, queue, task, payload, nonce, priority, options, run_after,
            group_name, group_limit, enqueued_at, ready_at, state, close_by, overdue_at
        )
        SELECT ns, job_engine, queue, task, string_to_table(payloads, E'\x1e'),
            unnest(nonces::bigint[]), coalesce(priority, 0), options, run_after,
            "group", group_limit, at, initial.*
        FROM json_to_recordset(series) AS kind (
            queue text, task text, priority smallint, options jsonb, run_after timestamptz,
            "group" text, group_limit integer, payloads text, nonces text
        ), deck_initial_state(options, run_after, at) initial
        RETURNING id
    )
    SELECT array_agg(id) INTO ids FROM added;
    PERFORM deck_wake(ns, queue) FROM json_array_elements_text(wake) queue;
END $$;
