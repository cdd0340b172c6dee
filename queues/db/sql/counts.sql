-- One row per statement and (queue, state), in the job's own transaction. Its `parts` divide it by task
-- and group, so that the number of rows, and the cost of `deck_counts`, depends on neither.
-- Each part is [task, group, type of error, change, seconds that the ended attempts took].
CREATE OR REPLACE FUNCTION deck_count_jobs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO deck_count_change (namespace, queue, engine, state, change, at, retried, parts)
        SELECT namespace, queue, engine, state, sum(change), statement_timestamp(),
            state = 'scheduled' AND NOT snoozed AND sum(change) > 0,
            jsonb_agg(jsonb_build_array(task, group_name, NULL, change, seconds))
        FROM (
            SELECT namespace, queue, engine, state, snoozed, task, group_name,
                sum(change)::integer AS change, sum(seconds) AS seconds
            FROM (
                SELECT namespace, queue, engine, state, snoozed_at IS NOT NULL AS snoozed, task,
                    group_name, 1 AS change, CASE WHEN state = 'scheduled' THEN date_part(
                        'epoch', (errors -> -1 ->> 'finished_at')::timestamptz - started_at
                    ) END AS seconds
                FROM came
                UNION ALL
                SELECT namespace, queue, engine, state, snoozed_at IS NOT NULL, task, group_name, -1, NULL
                FROM went
            ) moved
            GROUP BY 1, 2, 3, 4, 5, 6, 7 HAVING sum(change) <> 0
        ) part
        GROUP BY 1, 2, 3, 4, snoozed;
    ELSIF TG_TABLE_NAME = 'deck_job' THEN
        INSERT INTO deck_count_change (namespace, queue, engine, state, change, at, parts)
        SELECT namespace, queue, engine, state, sum(change), statement_timestamp(),
            jsonb_agg(jsonb_build_array(task, group_name, NULL, change))
        FROM (
            SELECT namespace, queue, engine, state, task, group_name,
                count(*)::integer * CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END AS change
            FROM changed GROUP BY 1, 2, 3, 4, 5, 6
        ) part
        GROUP BY 1, 2, 3, 4;
    ELSE
        INSERT INTO deck_count_change (namespace, queue, engine, state, change, at, unrun, parts)
        SELECT namespace, queue, engine, state, sum(change), statement_timestamp(), unrun,
            jsonb_agg(jsonb_build_array(task, NULL, error_type, change, seconds))
        FROM (
            SELECT namespace, queue, engine, state,
                CASE WHEN state = 'failed' AND TG_OP = 'INSERT'
                    THEN errors -> -1 ->> 'attempt' IS NULL ELSE false END AS unrun,
                task, error_type,
                count(*)::integer * CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END AS change,
                sum(date_part('epoch', finished_at - started_at)) AS seconds
            FROM changed GROUP BY 1, 2, 3, 4, 5, 6, 7
        ) part
        GROUP BY 1, 2, 3, 4, unrun;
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

-- What one change adds to `deck_name_count`. Nobody asks which jobs succeeded, or which groups' failed.
CREATE OR REPLACE FUNCTION deck_count_names(state text, parts jsonb)
RETURNS TABLE (kind text, name text, error_type text, change bigint) LANGUAGE sql IMMUTABLE AS $$
    SELECT kind, name, CASE state WHEN 'failed' THEN coalesce(part ->> 2, '') ELSE '' END,
        (part -> 3)::bigint
    FROM jsonb_array_elements(parts) part,
        LATERAL (VALUES ('task', part ->> 0), ('group', part ->> 1)) named (kind, name)
    WHERE name IS NOT NULL AND (
        state IN ('waiting', 'running') OR state IN ('scheduled', 'failed') AND kind = 'task'
    )
$$;

-- Exact counts by 'task' or by 'group', in some states of a queue, or with a null queue of a namespace.
CREATE OR REPLACE FUNCTION deck_counts_by(by_kind text, ns text, q text, states text[])
RETURNS TABLE (queue text, state text, name text, error_type text, total bigint)
LANGUAGE sql STABLE AS $$
    SELECT queue, state, name, error_type, sum(total)::bigint
    FROM (
        SELECT queue, state, name, error_type, total FROM deck_name_count
        WHERE namespace = ns AND kind = by_kind AND (q IS NULL OR queue = q) AND state = ANY (states)
        UNION ALL
        SELECT queue, state, name, error_type, named.change
        FROM deck_count_change, deck_count_names(state, parts) named
        WHERE namespace = ns AND kind = by_kind AND (q IS NULL OR queue = q) AND state = ANY (states)
    ) parts
    GROUP BY 1, 2, 3, 4 HAVING sum(total) <> 0
$$;

-- A key for names that together may be too long to index.
CREATE OR REPLACE FUNCTION deck_name_digest(name text, error_type text) RETURNS bytea
LANGUAGE sql STABLE AS $$
    SELECT sha256(convert_to(length(name) || ' ' || name || error_type, 'UTF8'))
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
