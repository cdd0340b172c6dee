-- One row per statement and (queue, state), in the job's own transaction.
CREATE OR REPLACE FUNCTION deck_count_jobs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO deck_count_change (namespace, queue, engine, state, change, at, retried)
        SELECT namespace, queue, engine, state, sum(change), statement_timestamp(),
            state = 'scheduled' AND NOT snoozed AND sum(change) > 0
        FROM (
            SELECT namespace, queue, engine, state, snoozed_at IS NOT NULL AS snoozed, 1 AS change
            FROM came
            UNION ALL
            SELECT namespace, queue, engine, state, snoozed_at IS NOT NULL, -1 FROM went
        ) moved
        GROUP BY 1, 2, 3, 4, snoozed HAVING sum(change) <> 0;
    ELSE
        INSERT INTO deck_count_change (namespace, queue, engine, state, change, at, unrun)
        SELECT namespace, queue, engine, state,
            count(*) * CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END, statement_timestamp(),
            CASE WHEN state = 'failed' AND TG_OP = 'INSERT'
                THEN errors -> -1 ->> 'attempt' IS NULL ELSE false END
        FROM changed GROUP BY 1, 2, 3, 4, 7;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER deck_count_insert AFTER INSERT ON deck_job
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION deck_count_jobs();
CREATE TRIGGER deck_count_update AFTER UPDATE ON deck_job
    REFERENCING OLD TABLE AS went NEW TABLE AS came EXECUTE FUNCTION deck_count_jobs();
CREATE TRIGGER deck_count_delete AFTER DELETE ON deck_job
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION deck_count_jobs();
CREATE TRIGGER deck_count_insert AFTER INSERT ON deck_finished_job
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION deck_count_jobs();
CREATE TRIGGER deck_count_delete AFTER DELETE ON deck_finished_job
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION deck_count_jobs();

-- Exact counts, at a cost that does not depend on the number of jobs.
CREATE OR REPLACE FUNCTION deck_counts()
RETURNS TABLE (namespace text, queue text, engine text, state text, total bigint, entered bigint)
LANGUAGE sql STABLE AS $$
    SELECT namespace::text, queue::text, engine::text, state::text,
        sum(total)::bigint, sum(entered)::bigint
    FROM (
        SELECT namespace, queue, engine, state, total, entered FROM deck_count
        UNION ALL
        SELECT namespace, queue, engine, state, change, greatest(change, 0) FROM deck_count_change
    ) parts
    GROUP BY 1, 2, 3, 4
$$;

-- These tables turn over many times a minute, so vacuum them by count and not by share.
ALTER TABLE deck_job SET (
    autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0
);
ALTER TABLE deck_count_change SET (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0
);
