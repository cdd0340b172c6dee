-- Jobs that must run alone in a process are found through deck_job_alone. This is inlined. It names two
-- states so that no plan can read either state's own index, and with it the backlog.
CREATE OR REPLACE FUNCTION deck_awaits_alone(alone boolean, state text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT alone AND state IN ('scheduled', 'waiting')
$$;

-- The queues that have such a job, due or not.
CREATE OR REPLACE FUNCTION deck_queues_with_alone(ns text) RETURNS SETOF text LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT queue::text FROM deck_job WHERE namespace = ns AND deck_awaits_alone(alone, state);
END $$;
