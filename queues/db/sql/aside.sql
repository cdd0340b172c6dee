-- A claim must not read past the same jobs again and again, so it sets aside those that it cannot
-- take. They still wait, in a part of the index that claims do not read. That is only for speed:
-- each claim first brings back the best of those that it can take, and then checks every job.
-- Jobs that wait for their group's limit are set aside there too, by groups.sql.

-- Why a claim cannot take the job, or null. A reason applies to all the jobs that have it, or to
-- none. `known` has the worker's tasks as its keys or elements, and is null if it takes any.
CREATE OR REPLACE FUNCTION deck_obstacle(job deck_job, known jsonb, narrow jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT coalesce(deck_narrow_obstacle(job, narrow), CASE WHEN NOT known ? job.task THEN 'unknown/' || job.task END)
$$;

-- Adding nothing decompresses a long list once, which each `?` would otherwise do again.
CREATE OR REPLACE FUNCTION deck_known_tasks(worker deck_worker) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT coalesce(worker.tasks || '{}', nullif(worker.details -> 'tasks', 'null'))
$$;

-- It has neither left nor fallen silent. Inlined.
CREATE OR REPLACE FUNCTION deck_is_live(worker deck_worker, at timestamptz) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT worker.gone_at IS NULL AND worker.last_seen_at + worker.silent_after_seconds * interval '1 second' >= at
$$;

-- The first job that is set aside for the next reason. Served by deck_job_aside, and inlined.
CREATE OR REPLACE FUNCTION deck_next_aside(ns text, q text, job_engine text, after text)
RETURNS SETOF deck_job LANGUAGE sql STABLE AS $$
    SELECT * FROM deck_job
    WHERE namespace = ns AND queue = q AND engine = job_engine AND aside_for > after
    ORDER BY aside_for, priority DESC, ready_at, id LIMIT 1
$$;

-- The first job that is set aside for each reason.
CREATE OR REPLACE FUNCTION deck_first_aside(ns text, q text, job_engine text)
RETURNS SETOF deck_job LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    job deck_job;
BEGIN
    LOOP
        SELECT * INTO job FROM deck_next_aside(ns, q, job_engine, coalesce(job.aside_for, ''));
        EXIT WHEN NOT FOUND;
        RETURN NEXT job;
    END LOOP;
END $$;

-- The reasons that do not apply to a claim: the `most` whose jobs come first.
CREATE OR REPLACE FUNCTION deck_lifted(ns text, q text, job_engine text, known jsonb, narrow jsonb, most integer)
RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT aside_for FROM deck_first_aside(ns, q, job_engine) job
    WHERE narrow -> aside_for IS DISTINCT FROM '0' AND (aside_for LIKE 'group/%' OR known ? task IS NOT FALSE)
    ORDER BY priority DESC, ready_at, id LIMIT most
$$;

-- Among the next 5,000 jobs, sets aside those that a worker cannot take. Returns how many.
CREATE OR REPLACE FUNCTION deck_set_aside(ns text, q text, job_engine text, known jsonb, narrow jsonb)
RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    in_use text[] := ARRAY(SELECT aside_for FROM deck_first_aside(ns, q, job_engine));
    passed bigint[];
BEGIN
    -- Every claim steps through the reasons. So beyond 100, an unknown task must have 100 jobs.
    passed := ARRAY(
        SELECT unnest(ids) FROM (
            SELECT reason, array_agg(id) AS ids, row_number() OVER (ORDER BY min(id)) AS number
            FROM (
                SELECT id, deck_obstacle(job, known, narrow) AS reason FROM deck_job job
                WHERE namespace = ns AND queue = q AND engine = job_engine AND state = 'waiting'
                    AND NOT aside
                ORDER BY priority DESC, ready_at, id LIMIT 5000
            ) next
            WHERE reason IS NOT NULL GROUP BY reason
        ) reasons
        WHERE cardinality(in_use) + number <= 100 OR cardinality(ids) >= 100 OR reason = ANY (in_use)
            OR narrow ? reason
    );
    -- Naming the state that it must have would let a plan read every waiting job.
    passed := ARRAY(
        SELECT id FROM deck_job
        WHERE id = ANY (passed) AND state NOT IN ('scheduled', 'running') AND NOT aside
        FOR UPDATE SKIP LOCKED
    );
    UPDATE deck_job job SET aside = true, aside_for = deck_obstacle(job, known, narrow) WHERE id = ANY (passed);
    -- A paused task's jobs have just stopped being ahead in their groups.
    PERFORM deck_advance_groups(ns, array_agg(DISTINCT group_name)) FROM deck_job job
    WHERE narrow IS NOT NULL AND id = ANY (passed) AND group_name IS NOT NULL AND deck_task_is_paused(job, narrow)
    HAVING count(*) > 0;
    RETURN cardinality(passed);
END $$;

-- The first `most` jobs that are set aside for a reason. Inlined.
CREATE OR REPLACE FUNCTION deck_aside_for(ns text, q text, job_engine text, reason text, most integer, at timestamptz)
RETURNS SETOF deck_job LANGUAGE sql STABLE AS $$
    SELECT * FROM deck_job
    WHERE namespace = ns AND queue = q AND engine = job_engine AND aside_for = reason
        AND (overdue_at IS NULL OR overdue_at > at)
    ORDER BY priority DESC, ready_at, id LIMIT most
$$;

-- Brings back the first `most` jobs, in claim order, of those that are set aside for these reasons, and no
-- more of a task than it has room for. Returns how many jobs it moved.
CREATE OR REPLACE FUNCTION deck_bring_back(
    ns text, q text, job_engine text, reasons text[], narrow jsonb, most integer
) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    moved bigint[] := '{}';
    first bigint[];
BEGIN
    -- Any number of them may have a second reason, as a resumed task's jobs in a paused group do.
    IF narrow IS NOT NULL AND EXISTS (
        SELECT FROM unnest(reasons) reason, deck_aside_for(ns, q, job_engine, reason, most, moment) job
        WHERE deck_narrow_obstacle(job, narrow) IS NOT NULL
    ) THEN
        moved := ARRAY(
            SELECT id FROM unnest(reasons) reason,
                deck_aside_for(ns, q, job_engine, reason, most + 5000 / cardinality(reasons), moment) job
            WHERE deck_narrow_obstacle(job, narrow) IS NOT NULL
        );
        moved := ARRAY(SELECT id FROM deck_job WHERE id = ANY (moved) AND aside FOR UPDATE SKIP LOCKED);
        UPDATE deck_job job SET aside_for = deck_narrow_obstacle(job, narrow) WHERE id = ANY (moved);
    END IF;
    first := ARRAY(
        SELECT id FROM unnest(reasons) reason, LATERAL (
            SELECT id, priority, ready_at FROM deck_job
            WHERE namespace = ns AND queue = q AND engine = job_engine AND aside_for = reason
                AND (overdue_at IS NULL OR overdue_at > moment)
            ORDER BY priority DESC, ready_at, id LIMIT least(most, (narrow -> reason)::integer) FOR UPDATE SKIP LOCKED
        ) job
        ORDER BY priority DESC, ready_at, id LIMIT most
    );
    IF first <> '{}' THEN
        UPDATE deck_job SET aside = false, aside_for = NULL WHERE id = ANY (first);
        PERFORM deck_lower_floors(ns, first);
    END IF;
    RETURN cardinality(moved) + cardinality(first);
END $$;

-- Tells idle workers of the queues in which jobs are set aside for a task that has room again.
CREATE OR REPLACE FUNCTION deck_wake_for_tasks(ns text) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    narrow jsonb;
    q text := '';
    job_engine text := '';
BEGIN
    LOOP
        SELECT queue, engine INTO q, job_engine FROM deck_job
        WHERE namespace = ns AND (queue, engine) > (q, job_engine) AND aside_for IS NOT NULL
        ORDER BY queue, engine LIMIT 1;
        EXIT WHEN NOT FOUND;
        narrow := coalesce(narrow, deck_narrow(ns, clock_timestamp()));
        PERFORM deck_wake(ns, q) FROM deck_first_aside(ns, q, job_engine) WHERE narrow -> aside_for <> '0' LIMIT 1;
    END LOOP;
END $$;

-- For the sweep and the pages. `asked` is a JSON list of {queue, engine, task}. Each gets a row for
-- every live worker of its queue and engine.
CREATE OR REPLACE FUNCTION deck_who_knows(ns text, asked jsonb)
RETURNS TABLE (queue text, engine text, task text, worker text, knows boolean)
LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    live record;
BEGIN
    FOR live IN
        SELECT w.name, w.engine, w.queues, deck_known_tasks(w) AS known FROM deck_worker w
        WHERE w.namespace = ns AND deck_is_live(w, moment)
            AND asked @> jsonb_build_array(jsonb_build_object('engine', w.engine))
    LOOP
        RETURN QUERY
        SELECT a.queue, a.engine, a.task, live.name::text, coalesce(live.known ? a.task, true)
        FROM jsonb_to_recordset(asked) AS a (queue text, engine text, task text)
        WHERE a.engine = live.engine AND a.queue IN (SELECT jsonb_array_elements_text(live.queues));
    END LOOP;
END $$;
