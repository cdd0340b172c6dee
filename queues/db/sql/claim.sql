-- Queue tables are rarely freshly analysed, so the functions that touch jobs pin their plans:
-- index scans and nested loops only, planned once.

-- Moves a bounded batch of due jobs from scheduled to waiting.
CREATE OR REPLACE FUNCTION deck_promote(ns text, q text, at timestamptz) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    due bigint[] := ARRAY(
        SELECT id FROM deck_job
        WHERE namespace = ns AND queue = q AND state = 'scheduled' AND ready_at <= at
        ORDER BY ready_at, id LIMIT 1000 FOR UPDATE SKIP LOCKED
    );
BEGIN
    IF due <> '{}' THEN
        UPDATE deck_job SET state = 'waiting' WHERE id = ANY (due);
    END IF;
    RETURN cardinality(due);
END $$;

-- The jobs that a request leased, and that are still running. Served by deck_job_running, and inlined.
CREATE OR REPLACE FUNCTION deck_leased_by(ns text, q text, worker_name text, request text)
RETURNS SETOF deck_job LANGUAGE sql STABLE AS $$
    SELECT * FROM deck_job
    WHERE namespace = ns AND queue = q AND state = 'running' AND request_id = request
        AND worker = worker_name
$$;

-- Those jobs, as `queues.dispatch.claim.Lease` takes them.
CREATE OR REPLACE FUNCTION deck_leases(ns text, q text, worker_name text, request text)
RETURNS TABLE (
    id bigint, attempt integer, spent integer, max_attempts integer, will_retry boolean,
    task text, payload text, priority smallint, reference text, nonce bigint, options text,
    errors text, enqueued_at timestamptz, run_after timestamptz, first_started_at timestamptz,
    started_at timestamptz, expires_at timestamptz, close_by timestamptz
) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    queue_max integer := (
        SELECT l.max_attempts FROM "Queues" l WHERE l.namespace = ns AND l.name = q
    );
BEGIN
    RETURN QUERY
    SELECT j.id, j.attempt, j.spent, deck_max_attempts(j.options, queue_max),
        deck_will_retry(j.spent, deck_max_attempts(j.options, queue_max)),
        j.task, deck_payload(j.id, j.payload), j.priority, j.reference, j.nonce, j.options::text,
        j.errors::text, j.enqueued_at, deck_readable(j.run_after),
        nullif(j.first_started_at, j.started_at),
        j.started_at, CASE WHEN j.engine = 'http' THEN j.lease_expires_at END,
        deck_readable(j.close_by)
    FROM deck_leased_by(ns, q, worker_name, request) j
    ORDER BY j.priority DESC, j.ready_at, j.id;
END $$;

-- Whether a claim can find the job, in the part of deck_job_waiting that claims read. It is inlined.
CREATE OR REPLACE FUNCTION deck_on_offer(
    job deck_job, ns text, q text, worker_engine text, takes_alone boolean, at timestamptz
) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT job.namespace = ns AND job.queue = q AND job.engine = worker_engine AND job.state = 'waiting'
        AND NOT job.aside AND (takes_alone OR NOT job.alone) AND (job.overdue_at IS NULL OR job.overdue_at > at)
$$;

-- deck_choose, once it has met a job whose group has a limit. It reads the queue once, in claim order,
-- and sets aside up to 5,000 jobs that must wait. See groups.sql. It has the queue's lock, so it stops once
-- it has passed 500 groups, with an empty array if it has chosen nothing yet. It gives the same if the
-- jobs that the claim `brought_back` may only have been set aside again, since those behind them might start.
CREATE OR REPLACE FUNCTION deck_choose_in_groups(
    ns text, q text, worker_engine text, known jsonb, narrow jsonb, takes_alone boolean, most integer,
    brought_back boolean, top smallint, since timestamptz, at timestamptz
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    chosen bigint[] := '{}';
    startable bigint[];
    passed text[] := '{}';  -- Groups that have nothing more for this claim.
    may_set_aside integer := 5000;
    last deck_job;
    turn record;
BEGIN
    last.priority := top;
    last.ready_at := since;
    last.id := 0;
    WHILE cardinality(chosen) < most LOOP
        -- Each pass may see jobs that were committed since the last, and that take others' turns.
        startable := '{}';
        -- Two ranges of the index, because priorities fall while times rise.
        FOR last IN
            SELECT * FROM (
                SELECT * FROM deck_job job
                WHERE deck_on_offer(job, ns, q, worker_engine, takes_alone, at)
                    AND priority = last.priority AND (ready_at, id) > (last.ready_at, last.id)
                    AND (deck_group_limit(job, narrow) IS NULL OR group_name <> ALL (passed))
                    AND deck_obstacle(job, known, narrow) IS NULL
                ORDER BY ready_at, id LIMIT most FOR UPDATE SKIP LOCKED
            ) same_priority
            UNION ALL
            SELECT * FROM (
                SELECT * FROM deck_job job
                WHERE deck_on_offer(job, ns, q, worker_engine, takes_alone, at) AND priority < last.priority
                    AND ready_at >= since
                    AND (deck_group_limit(job, narrow) IS NULL OR group_name <> ALL (passed))
                    AND deck_obstacle(job, known, narrow) IS NULL
                ORDER BY priority DESC, ready_at, id LIMIT most FOR UPDATE SKIP LOCKED
            ) lower_priority
            LIMIT most - cardinality(chosen)
        LOOP
            last.group_limit := deck_group_limit(last, narrow);
            CONTINUE WHEN last.group_limit IS NOT NULL AND last.group_name = ANY (passed);
            IF last.group_limit IS NOT NULL AND last.id <> ALL (startable) THEN
                IF NOT deck_try_lock_group(ns, last.group_name) THEN
                    passed := last.group_name || passed;
                    CONTINUE;
                END IF;
                SELECT * INTO turn
                FROM deck_group_turn(ns, last.group_name, q, worker_engine, last.group_limit, narrow, at);
                startable := startable || turn.startable;
                IF turn.set_aside IS NOT NULL THEN
                    PERFORM deck_bring_back_to_group(ns, turn.set_aside);
                END IF;
                IF last.id <> ALL (turn.startable) THEN
                    passed := last.group_name || passed;
                    IF may_set_aside > 0 THEN
                        may_set_aside := may_set_aside
                            - deck_set_group_aside(last, turn.ahead, may_set_aside, narrow, at);
                    END IF;
                    IF may_set_aside < 5000 AND cardinality(passed) >= 500 THEN
                        RETURN chosen;
                    END IF;
                    CONTINUE;
                END IF;
            END IF;
            chosen := chosen || last.id;
        END LOOP;
        EXIT WHEN NOT FOUND;
    END LOOP;
    RETURN CASE WHEN chosen <> '{}' OR brought_back AND may_set_aside < 5000 THEN chosen END;
END $$;

-- Locks the first `most` waiting jobs that a claim can take, and returns their ids or null. Only
-- deck_claim calls it, whose settings pin its plans.
CREATE OR REPLACE FUNCTION deck_choose(
    ns text, q text, worker_engine text, known jsonb, narrow jsonb, takes_alone boolean, most integer, at timestamptz
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    brought_back boolean;
    filtering boolean := false;
    takes_all boolean;
    any_limited boolean;
    floor record;
    chosen bigint[];
BEGIN
    IF EXISTS (SELECT FROM deck_next_aside(ns, q, worker_engine, '')) THEN
        SELECT deck_bring_back(ns, q, worker_engine, array_agg(reason), narrow, most) > 0 INTO brought_back
        FROM deck_lifted(ns, q, worker_engine, known, narrow, most) reason HAVING count(*) > 0;
    END IF;
    floor := deck_floor_of(ns, q, worker_engine, narrow, at);
    -- The first look has no filter, so that it shows whether there is anything to set aside.
    LOOP
        SELECT array_agg(id), bool_and(obstacle IS NULL), count(group_limit) > 0
        INTO chosen, takes_all, any_limited FROM (
            SELECT id, deck_group_limit(job, narrow) AS group_limit, deck_obstacle(job, known, narrow) AS obstacle
            FROM deck_job job
            WHERE deck_on_offer(job, ns, q, worker_engine, takes_alone, at)
                AND priority <= floor.top AND ready_at >= floor.since
                AND (NOT filtering OR deck_obstacle(job, known, narrow) IS NULL)
            ORDER BY priority DESC, ready_at, id LIMIT most FOR UPDATE SKIP LOCKED
        ) first;
        EXIT WHEN takes_all IS NOT FALSE;
        PERFORM deck_set_aside(ns, q, worker_engine, known, narrow);
        filtering := true;
    END LOOP;
    IF any_limited THEN
        RETURN deck_choose_in_groups(
            ns, q, worker_engine, known, narrow, takes_alone, most, brought_back, floor.top, floor.since, at
        );
    END IF;
    RETURN chosen;
END $$;

-- The only way a job is leased. It returns only a status: a large reply to a frozen client
-- would keep the lock. The caller reads its leases by request id after the commit.
CREATE OR REPLACE FUNCTION deck_claim(
    ns text, q text, worker_engine text, worker_name text, worker_build text,
    request text, slots integer, tasks text[], default_zombie_timeout integer,
    served_version integer DEFAULT 1,  -- Release 0.1 sends none, and is told why it is refused.
    run_alone boolean DEFAULT NULL, bytes_left bigint DEFAULT NULL
) RETURNS text LANGUAGE plpgsql VOLATILE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    limits "Queues";
    exclusive boolean;
    moment timestamptz;
    startable integer;
    known jsonb;
    narrow jsonb;
    chosen bigint[];
    found_jobs integer;
    leased integer := 0;
    lease integer;
BEGIN
    PERFORM deck_require_schema(served_version);

    -- A repeated request waits for the first, which may still be about to commit.
    PERFORM pg_advisory_xact_lock(hashtextextended('deck request/' || worker_name || request, 0));
    IF EXISTS (SELECT FROM deck_leased_by(ns, q, worker_name, request)) THEN
        IF worker_engine = 'http' THEN
            -- Two answers now have this lease, so neither may give it back for not being sent.
            UPDATE deck_job
            SET heartbeat_at = greatest(clock_timestamp(), started_at + interval '1 microsecond')
            WHERE id = ANY (ARRAY(SELECT id FROM deck_leased_by(ns, q, worker_name, request)))
                AND request_id = request;
            IF NOT FOUND THEN
                RETURN 'again';  -- It was given back just now.
            END IF;
        END IF;
        RETURN 'leased';
    END IF;

    IF worker_engine = 'http' THEN
        -- An HTTP worker may deregister while its abandoned poll is still being served.
        PERFORM FROM deck_worker
        WHERE namespace = ns AND name = worker_name AND gone_at IS NULL FOR SHARE;
        IF NOT FOUND THEN
            RETURN 'unregistered';
        END IF;
    END IF;

    exclusive := EXISTS (
        SELECT FROM "Queues"
        WHERE namespace = ns AND name = q AND (max_workers IS NOT NULL OR on_trial OR rate_limit IS NOT NULL)
    );
    PERFORM deck_lock(ns, q, exclusive);

    -- Each statement below takes a new snapshot, so it sees any control that had the lock first.
    moment := clock_timestamp();
    SELECT * INTO limits FROM "Queues" WHERE namespace = ns AND name = q;
    IF NOT exclusive AND (deck_cap(limits) IS NOT NULL OR limits.rate_limit IS NOT NULL) THEN
        RETURN 'again';  -- Two claims that both upgraded their shared lock would deadlock.
    END IF;
    IF EXISTS (
        SELECT FROM deck_build_drain WHERE namespace = ns AND queue = q AND build = worker_build
    ) THEN
        RETURN 'draining';
    END IF;
    IF EXISTS (SELECT FROM deck_holds(moment) WHERE namespace = ns AND scope IN (q, '')) THEN
        RETURN 'held';
    END IF;
    startable := CASE WHEN exclusive THEN deck_startable(limits, slots, moment) ELSE slots END;
    IF startable = 0 THEN
        RETURN 'limited';
    END IF;

    PERFORM deck_promote(ns, q, moment);
    known := coalesce((
        SELECT deck_known_tasks(w) FROM deck_worker w WHERE namespace = ns AND name = worker_name
    ), to_jsonb(tasks));
    narrow := deck_narrow(ns, moment);
    lease := coalesce(limits.zombie_timeout_seconds, default_zombie_timeout);
    -- It goes round again only to fill the slots of jobs that their tasks had no room for.
    LOOP
        IF run_alone THEN
            SELECT array_agg(id) INTO chosen FROM (
                SELECT id FROM deck_job job
                WHERE namespace = ns AND queue = q AND engine = worker_engine AND deck_awaits_alone(alone, state)
                    AND ready_at <= moment AND (overdue_at IS NULL OR overdue_at > moment)
                    AND deck_obstacle(job, known, narrow) IS NULL
                    AND (deck_group_limit(job, narrow) IS NULL OR deck_group_admits(job, narrow, moment))
                ORDER BY priority DESC, ready_at, id LIMIT startable - leased FOR UPDATE SKIP LOCKED
            ) first;
        ELSE
            chosen := deck_choose(ns, q, worker_engine, known, narrow, run_alone IS NULL, startable - leased, moment);
        END IF;
        IF bytes_left IS NOT NULL AND chosen <> '{}' THEN
            SELECT * INTO chosen, bytes_left FROM deck_keep_to_bytes(chosen, bytes_left, leased = 0);
        END IF;
        found_jobs := coalesce(cardinality(chosen), 0);
        EXIT WHEN found_jobs = 0;
        IF narrow @? '$.* ? (@ > 0)' THEN  -- With only pauses, there is nothing to count.
            SELECT * INTO chosen, narrow FROM deck_keep_to_task_limits(ns, chosen, narrow, moment);
        END IF;

        UPDATE deck_job SET
            state = 'running', attempt = attempt + 1, spent = spent + 1,
            worker = worker_name, request_id = request, touched = false, aside = false, aside_for = NULL,
            unique_key = NULL, first_started_at = coalesce(first_started_at, moment), started_at = moment,
            heartbeat_at = moment, lease_seconds = lease,
            lease_expires_at = moment + lease * interval '1 second',
            overdue_at = deck_running_deadline(options, close_by, moment, moment)
        WHERE id = ANY (chosen);
        leased := leased + cardinality(chosen);
        EXIT WHEN cardinality(chosen) = found_jobs;
    END LOOP;
    IF leased = 0 THEN
        -- An empty array means that it set jobs aside, and lets a control in before it goes on.
        RETURN CASE WHEN chosen IS NULL THEN 'empty' ELSE 'again' END;
    END IF;

    IF limits.rate_limit IS NOT NULL THEN
        UPDATE "Queues"
        SET next_start_at = moment + leased * deck_rate_spacing(limits.rate_limit, limits.rate_period_seconds)
        WHERE id = limits.id;
    END IF;
    RETURN 'leased';
END $$;
