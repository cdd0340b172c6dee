-- Pauses, limits and trials of single tasks and groups. Their controls take the namespace's lock, so a
-- claim reads them once, under its own. It passes them on as `narrow`, which is null if there are none:
--
--   "task/NAME"    how many of the task's jobs may start now
--   "paused/NAME"  0, if that is none because the task is paused
--   "group/NAME"   0, if the group is paused, or has just failed its trial
--   "limit/NAME"   the group's limit, in place of its jobs' own

-- A trial is a limit of one. Inlined, as is the next.
CREATE OR REPLACE FUNCTION deck_narrow_limits(ns text) RETURNS TABLE (
    task text, group_name text, max_workers integer, rate_limit integer, rate_period_seconds integer,
    next_start_at timestamptz
) LANGUAGE sql STABLE AS $$
    SELECT task::text, group_name::text, max_workers, rate_limit, rate_period_seconds, next_start_at
    FROM deck_narrow_limit WHERE namespace = ns
    UNION ALL
    SELECT task::text, group_name::text, 1, NULL, NULL, NULL FROM deck_trial WHERE namespace = ns AND queue IS NULL
$$;

CREATE OR REPLACE FUNCTION deck_task_caps(ns text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT task FROM deck_narrow_limits(ns) WHERE task IS NOT NULL AND max_workers IS NOT NULL
$$;

-- A task's room is exact only under that task's lock.
CREATE OR REPLACE FUNCTION deck_narrow(ns text, at timestamptz) RETURNS jsonb LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    paused jsonb;
    any_limits boolean;
BEGIN
    SELECT jsonb_object_agg(name, 0), EXISTS (SELECT FROM deck_narrow_limits(ns)) INTO paused, any_limits FROM (
        SELECT unnest(ARRAY['task/' || task, 'paused/' || task, 'group/' || group_name]) AS name
        FROM deck_holds(at) WHERE namespace = ns AND (task IS NOT NULL OR group_name IS NOT NULL)
    ) held
    WHERE name IS NOT NULL;
    IF NOT any_limits THEN
        RETURN paused;
    END IF;
    RETURN coalesce((
        WITH running AS MATERIALIZED (
            SELECT jsonb_object_agg(task, jobs) AS by_task FROM (
                SELECT task, count(*) AS jobs FROM deck_job WHERE namespace = ns AND state = 'running' GROUP BY 1
            ) counted
        )
        SELECT jsonb_object_agg(name, number) FROM (
            SELECT name, greatest(min(number), 0) AS number FROM (
                SELECT coalesce('task/' || task, 'group/' || group_name), 0 FROM deck_failed_trials(ns)
                UNION ALL
                SELECT coalesce('task/' || task, 'limit/' || group_name), least(
                    CASE
                        WHEN task IS NULL OR max_workers IS NULL THEN max_workers
                        ELSE max_workers - coalesce((SELECT by_task -> task FROM running)::integer, 0)
                    END,
                    CASE WHEN rate_limit IS NOT NULL THEN deck_rate_room(rate_limit, rate_period_seconds, next_start_at, at) END
                )
                FROM deck_narrow_limits(ns)
            ) control (name, number)
            WHERE name IS NOT NULL AND number IS NOT NULL GROUP BY name
        ) strictest
    ), '{}') || coalesce(paused, '{}');
END $$;

-- Inlined, as are the next three.
CREATE OR REPLACE FUNCTION deck_narrow_obstacle(job deck_job, narrow jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN narrow IS NULL THEN NULL
        WHEN job.group_name IS NOT NULL AND narrow ? ('group/' || job.group_name) THEN 'group/' || job.group_name
        WHEN narrow ? ('paused/' || job.task) OR narrow -> ('task/' || job.task) = '0' THEN 'task/' || job.task
    END
$$;

CREATE OR REPLACE FUNCTION deck_task_is_paused(job deck_job, narrow jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT narrow IS NOT NULL AND narrow ? ('paused/' || job.task)
$$;

CREATE OR REPLACE FUNCTION deck_is_paused(job deck_job, narrow jsonb) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT narrow IS NOT NULL AND (narrow ? ('paused/' || job.task) OR narrow ? ('group/' || job.group_name) IS TRUE)
$$;

CREATE OR REPLACE FUNCTION deck_group_limit(job deck_job, narrow jsonb) RETURNS integer LANGUAGE sql STABLE AS $$
    SELECT coalesce((narrow -> ('limit/' || job.group_name))::integer, job.group_limit)
$$;

-- When the clock alone may next let one of these jobs start.
CREATE OR REPLACE FUNCTION deck_narrow_changes_at(ns text, at timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN least(
        (SELECT min(deadline) FROM deck_holds(at) WHERE namespace = ns AND (task IS NOT NULL OR group_name IS NOT NULL)),
        (SELECT min(next_start_at) FROM deck_narrow_limits(ns) WHERE next_start_at > at)
    );
END $$;

-- Of the jobs that a claim has chosen, keeps those that their tasks have room for, and charges their rate
-- limits. Claims of two queues may want one task, so each counts under its lock, and neither waits for it.
-- A task that this fills, or whose lock is taken, has no room in the `narrow` that is returned.
CREATE OR REPLACE FUNCTION deck_keep_to_task_limits(ns text, INOUT chosen bigint[], INOUT narrow jsonb, at timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    locked text[] := ARRAY(
        SELECT task FROM (
            SELECT DISTINCT task FROM deck_job WHERE id = ANY (chosen) AND narrow ? ('task/' || task)
            OFFSET 0  -- Or the planner could try the lock of every task that it reads.
        ) wanted
        WHERE pg_try_advisory_xact_lock(hashtextextended('deck task/' || ns || '/' || task, 0))
    );
    exact jsonb;
    limited record;
    room integer;
BEGIN
    IF locked <> '{}' THEN
        exact := deck_narrow(ns, at);  -- A later statement than the locks', so it sees their last holders' jobs.
    END IF;
    FOR limited IN
        SELECT task, array_agg(id ORDER BY priority DESC, ready_at, id) AS ids FROM deck_job
        WHERE id = ANY (chosen) AND narrow ? ('task/' || task) GROUP BY task
    LOOP
        room := CASE WHEN limited.task = ANY (locked) THEN (exact -> ('task/' || limited.task))::integer ELSE 0 END;
        IF room <= cardinality(limited.ids) THEN
            chosen := ARRAY(SELECT id FROM unnest(chosen) id WHERE id <> ALL (limited.ids[room + 1:]));
            narrow := narrow || jsonb_build_object('task/' || limited.task, 0);
        END IF;
        UPDATE deck_narrow_limit
        SET next_start_at = at
            + least(room, cardinality(limited.ids)) * deck_rate_spacing(rate_limit, rate_period_seconds)
        WHERE namespace = ns AND task = limited.task AND rate_limit IS NOT NULL AND room > 0;
    END LOOP;
END $$;
