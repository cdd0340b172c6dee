-- Waiting jobs are indexed in the order in which they are claimed. So they are in order of time only
-- within a lane: the jobs of one queue, engine and priority, either set aside or not. This steps from
-- each lane to the next, over the queues named `first` to `last`, and says when each lane's
-- longest-waiting job became due, and whether that job is in a group.
CREATE OR REPLACE FUNCTION deck_lanes(ns text, first text, last text)
RETURNS TABLE (queue text, engine text, aside boolean, priority smallint, oldest timestamptz, in_group boolean)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE lane (queue, engine, aside, priority, oldest, in_group) AS (
        SELECT last COLLATE "C", '~' COLLATE "C", true, 0::smallint, NULL::timestamptz, false
        UNION ALL
        SELECT next.* FROM lane, LATERAL (
            SELECT j.queue, j.engine, j.aside, j.priority, j.ready_at, j.group_name IS NOT NULL FROM deck_job j
            WHERE j.namespace = ns AND j.state = 'waiting'
                AND (j.queue, j.engine, j.aside, j.priority)
                    < (lane.queue, lane.engine, lane.aside, lane.priority)
            ORDER BY j.queue DESC, j.engine DESC, j.aside DESC, j.priority DESC, j.ready_at LIMIT 1
        ) next
        WHERE lane.queue >= first
    )
    SELECT * FROM lane WHERE lane.oldest IS NOT NULL AND lane.queue >= first;
END $$;
