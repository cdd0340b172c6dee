-- A job may start while fewer than its `group_limit` are ahead of it: the group's running jobs in the
-- whole namespace, and its due jobs that come first in the job's own queue. The claim checks that under
-- a lock on the group, which keeps the limit and the order.
--
-- A claim sets aside the jobs that must wait, with no `aside_for`: there may be thousands of groups, and
-- claims step through every reason. Instead, a job that stops being ahead brings back the next ones.
--
-- A function here that pins no plans is called only by those that do.

-- Compares the first column of deck_job_group, which serves every query here. It is inlined, and must
-- have the same expression as the index.
CREATE OR REPLACE FUNCTION deck_has_place(job deck_job, place text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT place = CASE
        WHEN job.request_id IS NOT NULL THEN 'running'
        WHEN job.aside AND job.aside_for IS NULL THEN 'aside'
        ELSE 'queued'
    END COLLATE "C"
$$;

-- Inlined.
CREATE OR REPLACE FUNCTION deck_due_in_group(
    place text, ns text, grp text, q text, job_engine text, at timestamptz
) RETURNS SETOF deck_job LANGUAGE sql STABLE AS $$
    SELECT * FROM deck_job job
    WHERE deck_has_place(job, place) AND namespace = ns AND group_name = grp AND queue = q
        AND engine = job_engine AND ready_at <= at AND (overdue_at IS NULL OR overdue_at > at)
$$;

-- Whose turn it is, under the limit `most`. `ahead` has the jobs that take up that limit, running or
-- due. `startable` has the due ones, unless their own limit is lower, and `set_aside` those of them
-- that a claim would not find. A due job counts even if it has yet to be moved to waiting.
-- A claim gives one `at` throughout, or a job that it has chosen could become overdue and stop counting.
CREATE OR REPLACE FUNCTION deck_group_turn(
    ns text, grp text, q text, job_engine text, most integer, at timestamptz,
    OUT ahead bigint[], OUT startable bigint[], OUT set_aside bigint[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    free integer;
BEGIN
    ahead := ARRAY(
        SELECT id FROM deck_job job
        WHERE deck_has_place(job, 'running') AND namespace = ns AND group_name = grp LIMIT most
    );
    free := most - cardinality(ahead);
    IF free > 0 THEN
        SELECT ahead || array_agg(id), array_agg(id) FILTER (WHERE group_limit >= most),
            array_agg(id) FILTER (WHERE group_limit >= most AND place = 'aside')
        INTO ahead, startable, set_aside FROM (
            SELECT * FROM unnest(ARRAY['queued', 'aside']) place, LATERAL (
                SELECT id, priority, ready_at, group_limit
                FROM deck_due_in_group(place, ns, grp, q, job_engine, at)
                ORDER BY priority DESC, ready_at, id LIMIT free
            ) job
            ORDER BY priority DESC, ready_at, id LIMIT free
        ) first;
    END IF;
    startable := coalesce(startable, '{}');
END $$;

-- Whether the job is due, and its group's limit keeps it from starting. It takes no lock.
CREATE OR REPLACE FUNCTION deck_waits_for_group(job deck_job, at timestamptz DEFAULT clock_timestamp())
RETURNS boolean LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF job.group_limit IS NULL OR job.state = 'running' OR job.ready_at > at OR job.overdue_at <= at THEN
        RETURN false;
    END IF;
    RETURN job.id <> ALL (
        (deck_group_turn(job.namespace, job.group_name, job.queue, job.engine, job.group_limit, at)).startable
    );
END $$;

-- Whether any job of the queue is set aside until a running job of its group ends.
CREATE OR REPLACE FUNCTION deck_any_behind_running(ns text, q text, job_engine text, at timestamptz)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM deck_job job, LATERAL (
            SELECT FROM deck_due_in_group('aside', ns, job.group_name, q, job_engine, at) LIMIT 1
        ) behind
        WHERE deck_has_place(job, 'running') AND namespace = ns AND group_name IS NOT NULL
    );
END $$;

-- Claims of two queues may want one group, and neither waits for the other. Groups share 1,024 locks,
-- so that large claims cannot fill the server's lock table. Read the group in a later statement.
CREATE OR REPLACE FUNCTION deck_try_lock_group(ns text, grp text) RETURNS boolean LANGUAGE sql AS $$
    SELECT pg_try_advisory_xact_lock(hashtextextended('deck group/' || ns || '/' || (hashtext(grp) & 1023), 0))
$$;

-- For a claim that takes few jobs, and sets none aside.
CREATE OR REPLACE FUNCTION deck_group_admits(job deck_job, at timestamptz) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF NOT deck_try_lock_group(job.namespace, job.group_name) THEN
        RETURN false;
    END IF;
    RETURN NOT deck_waits_for_group(job, at);
END $$;

-- Sets aside a job that waits for its group, and those behind it, `most` in all. Returns how many.
-- It first locks the jobs that are `ahead`, so that none can end without seeing these. If one is
-- ending already, nothing is set aside.
CREATE OR REPLACE FUNCTION deck_set_group_aside(job deck_job, ahead bigint[], most integer, at timestamptz)
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    locked bigint[] := ARRAY(SELECT id FROM deck_job WHERE id = ANY (ahead) FOR KEY SHARE SKIP LOCKED);
    behind bigint[];
BEGIN
    ahead := (deck_group_turn(job.namespace, job.group_name, job.queue, job.engine, job.group_limit, at)).ahead;
    IF cardinality(ahead) < job.group_limit OR NOT ahead <@ locked THEN
        RETURN 0;
    END IF;
    behind := ARRAY(
        SELECT id FROM deck_due_in_group('queued', job.namespace, job.group_name, job.queue, job.engine, at)
        WHERE priority = job.priority AND (ready_at, id) >= (job.ready_at, job.id)
            AND group_limit <= job.group_limit AND state <> 'scheduled' AND NOT aside
        ORDER BY ready_at, id LIMIT most
    );
    -- This lock, unlike a claim's, is not refused by an enqueue that has found its twin.
    behind := ARRAY(
        SELECT id FROM deck_job
        WHERE id = ANY (behind) AND state NOT IN ('scheduled', 'running') AND NOT aside
        FOR NO KEY UPDATE SKIP LOCKED
    );
    UPDATE deck_job SET aside = true WHERE id = ANY (behind);
    RETURN cardinality(behind);
END $$;

-- Brings back these jobs, which waited for their groups, and tells idle workers.
CREATE OR REPLACE FUNCTION deck_bring_back_to_group(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    ids := ARRAY(
        SELECT id FROM deck_job WHERE id = ANY (ids) AND aside AND aside_for IS NULL
        FOR NO KEY UPDATE SKIP LOCKED
    );
    UPDATE deck_job SET aside = false, turn_at = clock_timestamp() WHERE id = ANY (ids);
    PERFORM deck_wake(namespace, queue) FROM deck_job WHERE id = ANY (ids) GROUP BY namespace, queue;
END $$;

-- Brings back the jobs whose turn has come in these groups, in every queue. Call it in a later
-- statement than the one that ended the jobs ahead, which may have waited for deck_set_group_aside.
CREATE OR REPLACE FUNCTION deck_advance_groups(ns text, groups text[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    grp text;
    q text;
    job_engine text;
    most integer;
    ids bigint[];
BEGIN
    FOREACH grp IN ARRAY groups LOOP
        q := '';
        job_engine := '';
        LOOP
            SELECT queue, engine, group_limit INTO q, job_engine, most FROM deck_job job
            WHERE deck_has_place(job, 'aside') AND namespace = ns AND group_name = grp
                AND (queue, engine) > (q, job_engine)
            ORDER BY queue, engine, priority DESC, ready_at, id LIMIT 1;
            EXIT WHEN NOT FOUND;
            ids := ids || (deck_group_turn(ns, grp, q, job_engine, most, clock_timestamp())).set_aside;
        END LOOP;
    END LOOP;
    IF ids IS NOT NULL THEN
        PERFORM deck_bring_back_to_group(ids);
    END IF;
END $$;

-- For the sweep: the next `most` groups that have jobs set aside, after the one that is named.
CREATE OR REPLACE FUNCTION deck_groups_aside(INOUT ns text, INOUT grp text, most integer)
RETURNS SETOF record LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    FOR number IN 1..most LOOP
        SELECT namespace, group_name INTO ns, grp FROM deck_job job
        WHERE deck_has_place(job, 'aside') AND group_name IS NOT NULL
            AND (namespace, group_name) > (ns, grp)
        ORDER BY namespace, group_name LIMIT 1;
        EXIT WHEN NOT FOUND;
        RETURN NEXT;
    END LOOP;
END $$;
