-- Waiting jobs are indexed in the order in which they are claimed. So they are in order of time only
-- within a lane: the jobs of one queue, engine and priority. This steps from each lane to the next.
CREATE FUNCTION deck_lanes(ns text, queues text[])
RETURNS TABLE (queue text, engine text, priority smallint, oldest timestamptz)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE lane (queue, engine, priority, oldest) AS (
        SELECT q COLLATE "C", '~' COLLATE "C", 0::smallint, NULL::timestamptz FROM unnest(queues) q
        UNION ALL
        SELECT next.* FROM lane, LATERAL (
            SELECT j.queue, j.engine, j.priority, j.ready_at FROM deck_job j
            WHERE j.namespace = ns AND j.queue = lane.queue AND j.state = 'waiting'
                AND (j.engine, j.priority) < (lane.engine, lane.priority)
            ORDER BY j.engine DESC, j.priority DESC, j.ready_at LIMIT 1
        ) next
    )
    SELECT * FROM lane WHERE lane.oldest IS NOT NULL;
END $$;

-- When the queue's longest-waiting job became due.
CREATE FUNCTION deck_oldest_waiting(ns text, q text) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT min(oldest) FROM deck_lanes(ns, ARRAY[q])
$$;
