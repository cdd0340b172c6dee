-- A hint to look sooner, sent on commit. A null queue means the whole namespace.
CREATE OR REPLACE FUNCTION deck_wake(ns text, q text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('deck', ns || '/' || coalesce(q, ''));
    RETURN true;
END $$;

-- Whether claims are worth trying, without a lock or a write: for each of `wants`, how many jobs
-- a claim would get, and the seconds until the clock alone may change that. A job that waits
-- for its group counts until a claim has set it aside.
CREATE OR REPLACE FUNCTION deck_ready(wants json) RETURNS TABLE (jobs integer, changes_in float8)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    want record;
    known_by text[];  -- A worker with many queues has its tasks read once.
    known jsonb;
    narrow_in text;
    narrow jsonb;
    floor record;
    any_aside boolean;
    limits "Queues";
    holds integer;
    changes_at timestamptz;
    next_due timestamptz;
BEGIN
    FOR want IN SELECT * FROM json_to_recordset(wants)
        AS w (
            namespace text, queue text, engine text, most integer, worker text, tasks jsonb,
            alone boolean, despite_limits boolean
        )
    LOOP
        IF want.worker IS NULL THEN
            known_by := NULL;
            known := want.tasks;
        ELSIF known_by IS DISTINCT FROM ARRAY[want.namespace, want.worker] THEN
            known_by := ARRAY[want.namespace, want.worker];
            SELECT deck_known_tasks(w) INTO known FROM deck_worker w
            WHERE namespace = want.namespace AND name = want.worker;
        END IF;
        IF narrow_in IS DISTINCT FROM want.namespace THEN
            narrow_in := want.namespace;
            narrow := deck_narrow(narrow_in, moment);
            IF want.despite_limits THEN
                narrow := narrow - ARRAY(
                    SELECT 'task/' || task FROM deck_narrow_limits(narrow_in) WHERE NOT narrow ? ('paused/' || task)
                );
            END IF;
        END IF;
        floor := deck_floor_of(want.namespace, want.queue, want.engine, narrow, moment);
        -- Behind a long backlog that a pause or a limit stops, it leaves the search to a claim.
        SELECT count(*), EXISTS (SELECT FROM deck_next_aside(want.namespace, want.queue, want.engine, ''))
        INTO jobs, any_aside FROM (
            SELECT FROM (
                SELECT deck_obstacle(job, known, narrow) AS obstacle,
                    row_number() OVER (ORDER BY priority DESC, ready_at, id ROWS UNBOUNDED PRECEDING) AS place
                FROM deck_job job
                WHERE namespace = want.namespace AND queue = want.queue AND engine = want.engine
                    AND state = 'waiting' AND NOT aside AND (overdue_at IS NULL OR overdue_at > moment)
                    AND priority <= floor.top AND ready_at >= floor.since
                    AND want.alone IS NOT TRUE AND (want.alone IS NULL OR NOT alone)
                ORDER BY priority DESC, ready_at, id LIMIT CASE WHEN narrow IS NOT NULL THEN want.most + 5000 END
            ) next
            WHERE obstacle IS NULL OR narrow IS NOT NULL AND place = want.most + 5000 LIMIT want.most
        ) waiting;
        IF any_aside AND jobs < want.most THEN
            SELECT jobs + count(*) INTO jobs FROM (
                SELECT FROM deck_lifted(want.namespace, want.queue, want.engine, known, narrow, want.most) reason,
                    deck_aside_for(
                        want.namespace, want.queue, want.engine, reason, least(want.most, (narrow -> reason)::integer), moment
                    )
                LIMIT want.most - jobs
            ) waiting;
        END IF;
        IF want.despite_limits AND jobs = 0 THEN
            jobs := deck_any_behind_running(want.namespace, want.queue, want.engine, moment)::integer;
        END IF;
        SELECT ready_at INTO next_due FROM deck_job
        WHERE namespace = want.namespace AND queue = want.queue AND state = 'scheduled'
        ORDER BY ready_at LIMIT 1;
        IF want.alone THEN
            SELECT least(count(*) FILTER (WHERE ready_at <= moment), want.most),
                min(ready_at) FILTER (WHERE ready_at > moment)
            INTO jobs, next_due FROM deck_job job
            WHERE namespace = want.namespace AND queue = want.queue AND engine = want.engine
                AND deck_awaits_alone(alone, state) AND (overdue_at IS NULL OR overdue_at > moment)
                AND deck_obstacle(job, known, narrow) IS NULL
                AND (group_name IS NULL OR want.despite_limits OR NOT deck_waits_for_group(job, narrow, moment));
        END IF;
        changes_at := next_due;
        IF next_due <= moment THEN
            jobs := greatest(jobs, 1);  -- The claim will promote it.
            changes_at := NULL;
        END IF;

        IF jobs = 0 AND narrow IS NOT NULL AND any_aside THEN
            changes_at := least(changes_at, deck_narrow_changes_at(want.namespace, moment));
        ELSIF jobs > 0 THEN
            SELECT count(*), min(deadline) INTO holds, next_due FROM deck_holds(moment)
            WHERE namespace = want.namespace AND scope IN (want.queue, '');
            IF holds > 0 THEN
                jobs := 0;
                changes_at := next_due;
            ELSIF want.despite_limits IS NOT TRUE THEN
                SELECT * INTO limits FROM "Queues"
                WHERE namespace = want.namespace AND name = want.queue;
                jobs := deck_startable(limits, jobs, moment);
                IF limits.next_start_at > moment THEN
                    changes_at := limits.next_start_at;
                END IF;
            END IF;
        END IF;
        changes_in := extract(epoch FROM changes_at - moment);
        RETURN NEXT;
    END LOOP;
END $$;
