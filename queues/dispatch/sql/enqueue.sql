-- `series` is a JSON list of `queues.dispatch.enqueue.Kind`, each with the payloads and nonces of
-- its jobs. Ids rise in that order. A job whose reference is taken raises unique_violation.
CREATE FUNCTION deck_enqueue(
    ns text, job_engine text, series json, wake json, OUT ids bigint[], OUT at timestamptz
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    at := clock_timestamp();
    WITH added AS (
        INSERT INTO deck_job (
            id, namespace, queue, engine, task, payload, priority, reference, nonce, options,
            enqueued_at, run_after, ready_at, state, close_by, overdue_at
        )
        SELECT id, ns, queue, job_engine, task, deck_place_payload(id, payload),
            coalesce(priority, 0), reference, nonce, options, at, run_after, due,
            CASE WHEN due > at THEN 'scheduled' ELSE 'waiting' END,
            close_by, deck_waiting_deadline(options, close_by, due)
        FROM (
            SELECT nextval('deck_job_id_seq') AS id, queue, task, priority, reference, options,
                run_after, greatest(run_after, at) AS due, unnest(nonces::bigint[]) AS nonce,
                string_to_table(payloads, E'\x1e') AS payload
            FROM json_to_recordset(series) AS kind (
                queue text, task text, priority smallint, reference text, options jsonb,
                run_after timestamptz, payloads text, nonces text
            )
        ) job, LATERAL (SELECT deck_deadline(options, 'schedule_to_close', due) AS close_by) c
        RETURNING id
    )
    SELECT array_agg(id) INTO ids FROM added;
    IF wake IS NOT NULL THEN
        PERFORM deck_wake(ns, queue) FROM json_array_elements_text(wake) queue;
    END IF;
END $$;
