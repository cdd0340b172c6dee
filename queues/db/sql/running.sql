-- A queue's running jobs, or with a null queue a namespace's. Statistics taken while every job was
-- running would otherwise make a reader scan the whole backlog.
CREATE OR REPLACE FUNCTION deck_running(ns text, q text)
RETURNS TABLE (
    id bigint, attempt integer, spent integer, engine text, task text, worker text,
    ready_at timestamptz, started_at timestamptz, heartbeat_at timestamptz,
    lease_expires_at timestamptz, queue text, stop text, group_name text
) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN QUERY
    SELECT j.id, j.attempt, j.spent, j.engine, j.task, j.worker, j.ready_at, j.started_at,
        j.heartbeat_at, j.lease_expires_at, j.queue, deck_stop_reason(j, statement_timestamp()),
        j.group_name
    FROM deck_job j WHERE j.namespace = ns AND (q IS NULL OR j.queue = q) AND j.state = 'running';
END $$;
