-- Ids rise in the order of `jobs`; see `queues.dispatch.enqueue.NewJob`. A job whose reference is
-- taken raises unique_violation.
CREATE FUNCTION deck_enqueue(
    ns text, job_engine text, jobs json, wake json, OUT ids bigint[], OUT at timestamptz
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    at := clock_timestamp();
    WITH added AS (
        INSERT INTO deck_job (
            namespace, queue, engine, task, payload, priority, reference, nonce, options,
            enqueued_at, run_after, ready_at, state, close_by, overdue_at
        )
        SELECT ns, queue, job_engine, task, payload, coalesce(priority, 0), reference, nonce,
            options, at, run_after, due,
            CASE WHEN due > at THEN 'scheduled' ELSE 'waiting' END,
            close_by, deck_waiting_deadline(options, close_by, due)
        FROM json_to_recordset(jobs) AS job (
                queue text, task text, payload text, priority smallint, reference text,
                nonce bigint, options jsonb, run_after timestamptz
            ),
            LATERAL (SELECT greatest(run_after, at) AS due) d,
            LATERAL (SELECT deck_deadline(options, 'schedule_to_close', due) AS close_by) c
        RETURNING id
    )
    SELECT coalesce(array_agg(id), '{}') INTO ids FROM added;
    IF wake IS NOT NULL THEN
        PERFORM deck_wake(ns, queue) FROM json_array_elements_text(wake) queue;
    END IF;
END $$;
