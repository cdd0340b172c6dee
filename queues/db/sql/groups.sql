-- A job may start while fewer than its `group_limit` are ahead of it: the group's running jobs in the
-- whole namespace, and its due jobs that come first in the job's own queue. The claim checks that under
-- a lock on the group, which keeps the limit and the order. A paused task's jobs are ahead of none, once
-- they are set aside. Read a job's limit through deck_group_limit, since an operator may have replaced it.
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
        WHEN job.aside_for LIKE 'task/%' THEN job.aside_for
        ELSE 'queued'
    END COLLATE "C"
$$;

-- The places in which a queue's due jobs take their turns.
CREATE OR REPLACE FUNCTION deck_places(ns text, q text, job_engine text, narrow jsonb)
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    places text[] := '{queued,aside}';
    job deck_job;
BEGIN
    LOOP
        SELECT * INTO job FROM deck_next_aside(ns, q, job_engine, coalesce(job.aside_for, 'task/'));
        EXIT WHEN job.aside_for LIKE 'task/%' IS NOT TRUE;
        IF NOT deck_task_is_paused(job, narrow) THEN
            places := places || job.aside_for;
        END IF;
    END LOOP;
    RETURN places;
END $$;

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
    ns text, grp text, q text, job_engine text, most integer, narrow jsonb, at timestamptz,
    OUT ahead bigint[], OUT startable bigint[], OUT set_aside bigint[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    free integer;
    places text[];
BEGIN
    ahead := ARRAY(
        SELECT id FROM deck_job job
        WHERE deck_has_place(job, 'running') AND namespace = ns AND group_name = grp LIMIT most
    );
    free := most - cardinality(ahead);
    IF free > 0 THEN
        places := deck_places(ns, q, job_engine, narrow);
        SELECT ahead || array_agg(id), array_agg(id) FILTER (WHERE own_limit >= most),
            array_agg(id) FILTER (WHERE own_limit >= most AND place = 'aside')
        INTO ahead, startable, set_aside FROM (
            SELECT * FROM unnest(places) place, LATERAL (
                SELECT id, priority, ready_at, coalesce(deck_group_limit(due, narrow), most) AS own_limit
                FROM deck_due_in_group(place, ns, grp, q, job_engine, at) due
                ORDER BY priority DESC, ready_at, id LIMIT free
            ) job
            ORDER BY priority DESC, ready_at, id LIMIT free
        ) first;
    END IF;
    startable := coalesce(startable, '{}');
END $$;

-- Whether the job is due, and its group's limit keeps it from starting. It takes no lock.
CREATE OR REPLACE FUNCTION deck_waits_for_group(job deck_job, narrow jsonb, at timestamptz)
RETURNS boolean LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    most integer := deck_group_limit(job, narrow);
BEGIN
    IF most IS NULL OR job.state = 'running' OR job.ready_at > at OR job.overdue_at <= at
        OR deck_task_is_paused(job, narrow)
    THEN
        RETURN false;
    END IF;
    RETURN job.id <> ALL (
        (deck_group_turn(job.namespace, job.group_name, job.queue, job.engine, most, narrow, at)).startable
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
CREATE OR REPLACE FUNCTION deck_group_admits(job deck_job, narrow jsonb, at timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF NOT deck_try_lock_group(job.namespace, job.group_name) THEN
        RETURN false;
    END IF;
    RETURN NOT deck_waits_for_group(job, narrow, at);
END $$;

-- Sets aside a job that waits for its group, and those behind it, `most` in all. Returns how many.
-- It first locks the jobs that are `ahead`, so that none can end without seeing these. If one is
-- ending already, nothing is set aside.
CREATE OR REPLACE FUNCTION deck_set_group_aside(job deck_job, ahead bigint[], most integer, narrow jsonb, at timestamptz)
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    locked bigint[] := ARRAY(SELECT id FROM deck_job WHERE id = ANY (ahead) FOR KEY SHARE SKIP LOCKED);
    its_limit integer := deck_group_limit(job, narrow);
    places text[] := array_remove(deck_places(job.namespace, job.queue, job.engine, narrow), 'aside');
    behind bigint[];
BEGIN
    ahead := (deck_group_turn(job.namespace, job.group_name, job.queue, job.engine, its_limit, narrow, at)).ahead;
    IF cardinality(ahead) < its_limit OR NOT ahead <@ locked THEN
        RETURN 0;
    END IF;
    behind := ARRAY(
        SELECT id FROM unnest(places) place, LATERAL (
            SELECT id FROM deck_due_in_group(place, job.namespace, job.group_name, job.queue, job.engine, at) due
            WHERE priority = job.priority AND (ready_at, id) >= (job.ready_at, job.id) AND state <> 'scheduled'
                AND deck_group_limit(due, narrow) <= its_limit AND (NOT aside OR place <> 'queued')
            ORDER BY ready_at, id LIMIT most
        ) due
        LIMIT most
    );
    -- This lock, unlike a claim's, is not refused by an enqueue that has found its twin.
    behind := ARRAY(
        SELECT id FROM deck_job WHERE id = ANY (behind) AND state NOT IN ('scheduled', 'running')
        FOR NO KEY UPDATE SKIP LOCKED
    );
    UPDATE deck_job SET aside = true, aside_for = NULL WHERE id = ANY (behind);
    RETURN cardinality(behind);
END $$;

-- Brings back these jobs, which waited for their groups, and tells idle workers.
CREATE OR REPLACE FUNCTION deck_bring_back_to_group(ns text, ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    ids := ARRAY(
        SELECT id FROM deck_job WHERE id = ANY (ids) AND aside AND aside_for IS NULL
        FOR NO KEY UPDATE SKIP LOCKED
    );
    UPDATE deck_job SET aside = false, turn_at = clock_timestamp() WHERE id = ANY (ids);
    PERFORM deck_lower_floors(ns, ids);
    PERFORM deck_wake(namespace, queue) FROM deck_job WHERE id = ANY (ids) GROUP BY namespace, queue;
END $$;

-- Among the next 5,000 jobs that wait for this one's group, sets those of paused tasks aside for that instead.
CREATE OR REPLACE FUNCTION deck_pass_paused_tasks(job deck_job, narrow jsonb, at timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    paused bigint[] := ARRAY(
        SELECT id FROM (
            SELECT id, deck_task_is_paused(due, narrow) AS is_paused
            FROM deck_due_in_group('aside', job.namespace, job.group_name, job.queue, job.engine, at) due
            ORDER BY priority DESC, ready_at, id LIMIT 5000
        ) next
        WHERE is_paused
    );
BEGIN
    paused := ARRAY(SELECT id FROM deck_job WHERE id = ANY (paused) AND aside FOR NO KEY UPDATE SKIP LOCKED);
    UPDATE deck_job SET aside_for = 'task/' || task WHERE id = ANY (paused);
END $$;

-- Brings back the jobs whose turn has come in these groups, in every queue. Call it in a later
-- statement than the one that ended the jobs ahead, which may have waited for deck_set_group_aside.
CREATE OR REPLACE FUNCTION deck_advance_groups(ns text, groups text[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    narrow jsonb := deck_narrow(ns, clock_timestamp());
    grp text;
    next deck_job;
    ids bigint[];
BEGIN
    FOREACH grp IN ARRAY groups LOOP
        next.queue := '';
        next.engine := '';
        LOOP
            SELECT * INTO next FROM deck_job job
            WHERE deck_has_place(job, 'aside') AND namespace = ns AND group_name = grp
                AND (queue, engine) > (next.queue, next.engine)
            ORDER BY queue, engine, priority DESC, ready_at, id LIMIT 1;
            EXIT WHEN NOT FOUND;
            IF deck_task_is_paused(next, narrow) THEN
                PERFORM deck_pass_paused_tasks(next, narrow, clock_timestamp());
            END IF;
            -- A job that has no limit was set aside under an operator's, which has been cleared.
            ids := ids || (deck_group_turn(
                ns, grp, next.queue, next.engine, coalesce(deck_group_limit(next, narrow), 1000), narrow, clock_timestamp()
            )).set_aside;
        END LOOP;
    END LOOP;
    IF ids IS NOT NULL THEN
        PERFORM deck_bring_back_to_group(ns, ids);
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
