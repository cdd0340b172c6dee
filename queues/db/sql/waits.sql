-- deck_lanes, for those who show how long jobs have waited. More workers would not help a job that waits
-- for its group, so that time is kept apart: `since` is when the lane's longest wait for a worker began,
-- and `group_since` its longest for a group. Either may be null.
CREATE OR REPLACE FUNCTION deck_waits(ns text, first text, last text)
RETURNS TABLE (queue text, engine text, aside boolean, since timestamptz, group_since timestamptz)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    most CONSTANT integer := 200;
    lane record;
    job deck_job;
    number integer;
    busy text[];
BEGIN
    IF NOT EXISTS (
        SELECT FROM unnest(ARRAY['queued', 'aside']) place, LATERAL (
            SELECT FROM deck_job j
            WHERE deck_has_place(j, place) AND j.namespace = ns AND j.group_name IS NOT NULL
            ORDER BY j.group_name LIMIT 1
        ) grouped
    ) THEN
        RETURN QUERY SELECT l.queue, l.engine, l.aside, l.oldest, NULL::timestamptz FROM deck_lanes(ns, first, last) l;
        RETURN;
    END IF;

    FOR lane IN SELECT * FROM deck_lanes(ns, first, last) LOOP
        SELECT lane.queue, lane.engine, lane.aside, NULL, NULL, 0, '{}'
        INTO queue, engine, aside, since, group_since, number, busy;
        FOR job IN
            SELECT * FROM deck_job j
            WHERE j.namespace = ns AND j.queue = lane.queue AND j.engine = lane.engine AND j.state = 'waiting'
                AND j.aside = lane.aside AND j.priority = lane.priority
            ORDER BY j.ready_at, j.id LIMIT most
        LOOP
            number := number + 1;
            IF job.aside AND job.aside_for IS NULL THEN
                -- Jobs that are set aside for other reasons may be behind any number of these.
                group_since := job.ready_at;
                SELECT min(other.ready_at) INTO since FROM deck_first_aside(ns, lane.queue, lane.engine) other;
                EXIT;
            ELSIF job.turn_at > job.ready_at THEN
                group_since := least(group_since, job.ready_at);
                since := least(since, job.turn_at);
            ELSIF job.group_limit IS NOT NULL AND (job.group_name = ANY (busy) OR deck_waits_for_group(job)) THEN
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
