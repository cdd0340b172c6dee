-- Claims read a queue's index from its head, where the entries of jobs that have left stay until a vacuum.
-- An open snapshot keeps them for longer still, and a paused task's jobs are there until they are set aside.
-- Where reading past all those has become slow, the sweep does it once a second, and notes a *floor*: a time
-- before which it found no job. Claims then start there.
--
-- A floor lapses after two seconds, so a job that it passed by mistake is late by no more than that.

-- Where a claim starts. It has a priority as well, because the index is in order of time only within one.
CREATE OR REPLACE FUNCTION deck_floor_of(
    ns text, q text, job_engine text, narrow jsonb, at timestamptz, OUT top smallint, OUT since timestamptz
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT max(priority), min(ready_at) INTO top, since FROM deck_floor
    WHERE namespace = ns AND queue = q AND engine = job_engine
        AND expires_at > at AND expires_at < at + interval '5 seconds' AND coalesce(narrow, '{}') @> passed;
    IF top IS NULL THEN
        top := 32767;
        since := '-infinity';
    ELSIF EXISTS (
        SELECT FROM deck_job
        WHERE namespace = ns AND queue = q AND engine = job_engine AND state = 'waiting' AND NOT aside
            AND priority > top AND ready_at >= since
    ) THEN
        top := 32767;
    END IF;
END $$;

-- Call it with jobs that have just come back to their old places. Its rows outlast any floor that was found
-- without seeing them. It only inserts, so that no claim or finish waits for another.
CREATE OR REPLACE FUNCTION deck_lower_floors(ns text, ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    IF EXISTS (SELECT FROM deck_floor WHERE namespace = ns AND expires_at > moment) THEN
        INSERT INTO deck_floor (namespace, queue, engine, ready_at, passed, expires_at)
        SELECT ns, queue, engine, oldest, '{}', moment + interval '4 seconds'
        FROM (
            SELECT queue, engine, min(ready_at) AS oldest FROM deck_job WHERE id = ANY (ids) GROUP BY 1, 2
        ) back
        WHERE (
            SELECT bool_or(priority IS NOT NULL)
                AND NOT bool_or(ready_at <= oldest AND expires_at > moment + interval '3 seconds')
            FROM deck_floor f
            WHERE f.namespace = ns AND f.queue = back.queue AND f.engine = back.engine AND f.expires_at > moment
        );
    END IF;
END $$;

-- For the sweep. Notes the queue's floor, but no later than `latest`, if finding it took longer than `slow`.
CREATE OR REPLACE FUNCTION deck_find_floor(ns text, q text, job_engine text, latest timestamptz, slow interval)
RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    narrow jsonb := deck_narrow(ns, clock_timestamp());
    began timestamptz := clock_timestamp();
    lane integer := 32768;
    oldest timestamptz;
BEGIN
    latest := least(latest, (
        SELECT min(ready_at) FROM deck_job WHERE namespace = ns AND queue = q AND state = 'scheduled'
    ));
    LOOP
        SELECT priority, ready_at INTO lane, oldest FROM deck_job job
        WHERE namespace = ns AND queue = q AND engine = job_engine AND state = 'waiting' AND NOT aside
            AND priority < lane AND NOT deck_is_paused(job, narrow)
        ORDER BY priority DESC, ready_at, id LIMIT 1;
        EXIT WHEN NOT FOUND;
        latest := least(latest, oldest);
    END LOOP;
    IF clock_timestamp() - began > slow THEN
        INSERT INTO deck_floor (namespace, queue, engine, priority, ready_at, passed, expires_at)
        VALUES (
            ns, q, job_engine,
            -- A guess at the priority that most of the entries have.
            coalesce((
                SELECT priority FROM deck_finished_job WHERE namespace = ns AND queue = q AND state = 'succeeded'
                ORDER BY finished_at DESC, id DESC LIMIT 1
            ), 0),
            latest,
            (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(narrow) WHERE key ~ '^(paused|group)/'),
            began + interval '2 seconds'
        );
    END IF;
END $$;
