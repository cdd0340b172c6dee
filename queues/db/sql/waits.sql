-- deck_lanes, for those who show how long jobs have waited. More workers would not help a job that waits
-- for its group, or for an operator, so those times are kept apart: `since` is when the lane's longest wait for a
-- worker began, `group_since` its longest for a group's limit, and `narrow_since` its longest for a task's limit or
-- for the pause of a task or a group. Each may be null.
CREATE OR REPLACE FUNCTION deck_waits(ns text, first text, last text)
RETURNS TABLE (
    queue text, engine text, aside boolean, since timestamptz, group_since timestamptz, narrow_since timestamptz
) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    most CONSTANT integer := 200;
    moment timestamptz := clock_timestamp();
    narrow jsonb := deck_narrow(ns, moment);
    -- Nothing else in `narrow` can stop a job that is in no group.
    stops_a_task boolean := EXISTS (SELECT FROM jsonb_each(narrow) WHERE key LIKE 'task/%' AND value = '0');
    lane record;
    job deck_job;
    number integer;
    busy text[];
BEGIN
    FOR lane IN SELECT * FROM deck_lanes(ns, first, last) LOOP
        queue := lane.queue;
        engine := lane.engine;
        aside := lane.aside;
        group_since := NULL;
        narrow_since := NULL;
        IF NOT stops_a_task AND NOT lane.aside AND NOT lane.in_group THEN
            since := lane.oldest;
            RETURN NEXT;
            CONTINUE;
        END IF;

        since := NULL;
        number := 0;
        busy := '{}';
        FOR job IN
            SELECT * FROM deck_job j
            WHERE j.namespace = ns AND j.queue = lane.queue AND j.engine = lane.engine AND j.state = 'waiting'
                AND j.aside = lane.aside AND j.priority = lane.priority
            ORDER BY j.ready_at, j.id LIMIT most
        LOOP
            number := number + 1;
            IF job.aside THEN
                -- Jobs that are set aside for other reasons may be behind any number of these.
                SELECT min(ready_at) FILTER (WHERE why = 'worker'), min(ready_at) FILTER (WHERE why = 'group'),
                    min(ready_at) FILTER (WHERE why = 'narrow')
                INTO since, group_since, narrow_since
                FROM (SELECT job.* UNION ALL SELECT * FROM deck_first_aside(ns, lane.queue, lane.engine)) one, LATERAL (
                    SELECT CASE
                        WHEN narrow ?| ARRAY[aside_for, 'group/' || group_name] THEN 'narrow'
                        WHEN aside_for IS NULL THEN 'group'
                        ELSE 'worker'
                    END AS why
                ) reason;
                EXIT;
            ELSIF deck_narrow_obstacle(job, narrow) IS NOT NULL THEN
                narrow_since := least(narrow_since, job.ready_at);
            ELSIF job.turn_at > job.ready_at THEN
                group_since := least(group_since, job.ready_at);
                since := least(since, job.turn_at);
            ELSIF deck_group_limit(job, narrow) IS NOT NULL
                AND (job.group_name = ANY (busy) OR deck_waits_for_group(job, narrow, moment))
            THEN
                group_since := least(group_since, job.ready_at);
                busy := job.group_name || busy;
            ELSE
                since := least(since, job.ready_at);
                EXIT;
            END IF;
            -- So many are left here only while no worker is free. The next may be as old, and able to start.
            IF number = most THEN
                since := least(since, job.ready_at);
            END IF;
        END LOOP;
        RETURN NEXT;
    END LOOP;
END $$;
