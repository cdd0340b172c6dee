-- Equal jobs share a `unique_key`, which deck_job_unique allows only once. The first claim drops it, so
-- a change that is made while a job runs gets a new job, and a retry never collides.

-- Adds a job, unless it has a twin: an equal job that has yet to start. Then `job_id` and `at` are the
-- twin's, and so are the other results, which are otherwise null. A bulk gives the id and the time.
CREATE OR REPLACE FUNCTION deck_enqueue_unique(
    ns text, job_engine text, q text, job_task text, job_payload text, job_nonce bigint, wake boolean,
    job_priority integer, job_options jsonb, after timestamptz, grp text, grp_limit integer, job_key uuid,
    INOUT job_id bigint DEFAULT NULL, INOUT at timestamptz DEFAULT NULL,
    OUT twin_nonce bigint, OUT twin_payload text, OUT twin_priority smallint, OUT twin_after timestamptz
) LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    twin deck_job;
BEGIN
    at := coalesce(at, clock_timestamp());
    IF wake THEN
        PERFORM deck_wake(ns, q);
    END IF;
    LOOP
        -- The twin must not start before the caller commits, or it would miss the caller's changes.
        -- Claims skip a row with this lock, and other callers share it.
        SELECT * INTO twin FROM deck_job WHERE unique_key = job_key FOR KEY SHARE;
        IF NOT FOUND THEN
            job_id := coalesce(job_id, nextval('deck_job_id_seq'));
            -- This waits for any open transaction that has added an equal job. A violation would
            -- write the statement to PostgreSQL's log.
            INSERT INTO deck_job (
                id, namespace, engine, queue, task, payload, nonce, priority, options, run_after,
                group_name, group_limit, unique_key, enqueued_at, ready_at, state, close_by, overdue_at
            )
            SELECT job_id, ns, job_engine, q, job_task, job_payload, job_nonce, job_priority,
                job_options, after, grp, grp_limit, job_key, at, initial.*
            FROM deck_initial_state(job_options, after, at) initial
            ON CONFLICT (unique_key) WHERE unique_key IS NOT NULL DO NOTHING;
            IF FOUND THEN
                RETURN;
            END IF;
            DELETE FROM deck_large_payload stored WHERE stored.job_id = deck_enqueue_unique.job_id;
        ELSIF deck_may_go_on(twin, clock_timestamp()) THEN
            EXIT;
        ELSE
            UPDATE deck_job SET unique_key = NULL WHERE id = twin.id;  -- It will never start.
        END IF;
    END LOOP;

    twin_after := deck_readable(twin.run_after);
    IF twin.state = 'scheduled' AND twin.ready_at > greatest(after, at) THEN
        -- Another caller may have brought it further forward since, and so the time is checked again.
        UPDATE deck_job SET run_after = after, (ready_at, state, close_by, overdue_at) = (
            SELECT * FROM deck_initial_state(options, after, at)
        )
        WHERE id = twin.id AND ready_at > greatest(after, at);
        SELECT deck_readable(run_after) INTO twin_after FROM deck_job WHERE id = twin.id;
    END IF;
    job_id := twin.id;
    at := twin.enqueued_at;
    twin_nonce := twin.nonce;
    twin_payload := deck_payload(twin.id, twin.payload);
    twin_priority := twin.priority;
END $$;

-- A JSON list of `queues.dispatch.enqueue.Kind`, each with one job's own values. Inlined.
CREATE OR REPLACE FUNCTION deck_listed_jobs(jobs json) RETURNS TABLE (
    queue text, task text, payload text, nonce bigint, priority smallint, options jsonb,
    run_after timestamptz, grp text, group_limit integer, unique_key uuid, id bigint
) LANGUAGE sql STABLE AS $$
    SELECT queue, task, payload, nonce, coalesce(priority, 0::smallint), options, run_after, "group",
        group_limit, unique_key, id
    FROM json_to_recordset(jobs) AS job (
        queue text, task text, payload text, nonce bigint, priority smallint, options jsonb,
        run_after timestamptz, "group" text, group_limit integer, unique_key uuid, id bigint
    )
$$;

-- For speed, adds those that have no twin in one statement, and returns their ids. It adds none if any
-- of the others might then wait for a caller, which out of the keys' order could be a deadlock.
CREATE OR REPLACE FUNCTION deck_enqueue_twinless(ns text, job_engine text, jobs json, at timestamptz)
RETURNS bigint[] LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    ids bigint[];
    expected integer;
BEGIN
    WITH asked AS MATERIALIZED (
        SELECT job.*, twin.must_change FROM deck_listed_jobs(jobs) job LEFT JOIN LATERAL (
            SELECT NOT deck_may_go_on(j, clock_timestamp())
                OR j.state = 'scheduled' AND j.ready_at > greatest(job.run_after, at) AS must_change
            FROM deck_job j WHERE j.unique_key = job.unique_key FOR KEY SHARE
        ) twin ON true
    ), twinless AS MATERIALIZED (
        SELECT DISTINCT ON (unique_key, CASE WHEN unique_key IS NULL THEN id END) * FROM asked
        WHERE must_change IS NULL AND NOT EXISTS (SELECT FROM asked WHERE must_change)
        ORDER BY unique_key, CASE WHEN unique_key IS NULL THEN id END, id
    ), added AS (
        INSERT INTO deck_job (
            id, namespace, engine, queue, task, payload, nonce, priority, options, run_after,
            group_name, group_limit, unique_key, enqueued_at, ready_at, state, close_by, overdue_at
        )
        SELECT id, ns, job_engine, queue, task, payload, nonce, priority, options, run_after,
            grp, group_limit, unique_key, at, initial.*
        FROM twinless, deck_initial_state(options, run_after, at) initial
        ON CONFLICT (unique_key) WHERE unique_key IS NOT NULL DO NOTHING
        RETURNING id
    )
    SELECT ARRAY(SELECT id FROM added), count(*) INTO ids, expected FROM twinless;
    IF cardinality(ids) < expected THEN
        RAISE unique_violation;  -- Another caller added a twin meanwhile. This undoes the insert.
    END IF;
    RETURN ids;
EXCEPTION WHEN unique_violation THEN
    RETURN '{}';
END $$;

-- deck_enqueue_unique for each of the jobs, which are in the order of their keys. It returns only twins,
-- each after the id of the job that was not added for it.
CREATE OR REPLACE FUNCTION deck_enqueue_each_unique(
    ns text, job_engine text, jobs json, how_many integer, wake json, moment timestamptz
) RETURNS TABLE (
    instead_of bigint, job_id bigint, at timestamptz, twin_nonce bigint, twin_payload text,
    twin_priority smallint, twin_after timestamptz
) LANGUAGE plpgsql AS $$
DECLARE
    added bigint[] := deck_enqueue_twinless(ns, job_engine, jobs, moment);
    job record;
BEGIN
    IF cardinality(added) < how_many THEN
        FOR job IN SELECT * FROM deck_listed_jobs(jobs) WHERE id <> ALL (added) LOOP
            RETURN QUERY SELECT job.id, * FROM deck_enqueue_unique(
                ns, job_engine, job.queue, job.task, job.payload, job.nonce, false, job.priority,
                job.options, job.run_after, job.grp, job.group_limit, job.unique_key, job.id, moment
            ) twin WHERE twin.job_id <> job.id;
        END LOOP;
    END IF;
    PERFORM deck_wake(ns, queue) FROM json_array_elements_text(wake) queue;
END $$;
