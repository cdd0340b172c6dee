-- Gated workers' parts of a queue's limits: shares of its cap, and start times of its rate.
-- docs/gates.md has the protocol, and `queues.models.Share` the meaning of each column.

-- Whether a limit of the queue is one that this gate has said it enforces.
CREATE OR REPLACE FUNCTION deck_throttles(limits "Queues", details jsonb)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(details -> 'queues' ? limits.name AND (
        deck_cap(limits) IS NOT NULL AND details -> 'enforces' ? 'max_workers'
        OR limits.rate_limit IS NOT NULL AND details -> 'enforces' ? 'rate_limit'
    ), false)
$$;

-- How much of the cap nobody but this worker has taken.
CREATE OR REPLACE FUNCTION deck_room_for(limits "Queues", worker_name text)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN greatest(0, deck_cap(limits) - deck_count_running(limits) - (
        SELECT coalesce(sum(taken), 0) FROM deck_share
        WHERE namespace = limits.namespace AND queue = limits.name AND worker <> worker_name
    ));
END $$;

-- The queues on which a worker's report needs `deck_share_out`, and for each whether Deck's answer
-- would differ from its last. It takes no lock, so an unlimited queue never waits for one.
CREATE OR REPLACE FUNCTION deck_throttled_queues(ns text, worker_name text)
RETURNS TABLE (queue text, news boolean) LANGUAGE plpgsql STABLE
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    said jsonb := (
        SELECT details FROM deck_worker
        WHERE namespace = ns AND name = worker_name AND gone_at IS NULL
    );
BEGIN
    RETURN QUERY
    SELECT l.name::text, CASE
        WHEN NOT deck_throttles(l, said) OR s.told_version IS DISTINCT FROM l.limits_version THEN true
        WHEN s.told_size IS NULL OR s.told_size = 0 AND s.due = 0 THEN false
        ELSE s.told_size <> least(s.due, deck_room_for(l, worker_name))
    END
    FROM (
        SELECT jsonb_object_keys(said -> 'queues') COLLATE "C"
        UNION SELECT had.queue FROM deck_share had WHERE namespace = ns AND worker = worker_name
    ) served (name)
        JOIN "Queues" l USING (name)
        LEFT JOIN deck_share s ON s.namespace = ns AND s.queue = l.name AND s.worker = worker_name
    WHERE l.namespace = ns AND said IS NOT NULL AND (s.id IS NOT NULL OR deck_throttles(l, said));
END $$;

-- How many more of Deck's own jobs its workers would start if the queue had no limit.
CREATE OR REPLACE FUNCTION deck_own_demand(limits "Queues", running bigint)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    most bigint := coalesce(deck_cap(limits), 1);
    slots bigint;
    wants json;
BEGIN
    SELECT sum(engine_slots), json_agg(json_build_object(
        'namespace', limits.namespace, 'queue', limits.name, 'engine', engine, 'worker', newest,
        'most', least(most, engine_slots), 'despite_limits', true
    )) INTO slots, wants FROM (
        SELECT engine, sum(coalesce(w.slots, most + running)) AS engine_slots,
            (array_agg(name ORDER BY last_seen_at DESC))[1] AS newest
        FROM deck_worker w
        WHERE namespace = limits.namespace AND engine IN ('django', 'http') AND queues ? limits.name
            AND deck_is_live(w, statement_timestamp()) AND shutdown_at IS NULL AND retiring_since IS NULL
            AND NOT EXISTS (
                SELECT FROM deck_build_drain d
                WHERE (d.namespace, d.queue, d.build) = (w.namespace, limits.name, w.build)
            )
        GROUP BY engine
    ) engines;
    IF wants IS NULL THEN
        RETURN 0;
    END IF;
    RETURN greatest(0, least(slots - running, (SELECT sum(jobs) FROM deck_ready(wants))));
END $$;

-- Sets each share's `due`, and says whether any changed. Deck's own jobs and the gates get half
-- each, the gates divide theirs evenly, and what one does not want goes to the rest. Whatever does
-- not divide goes by lot, drawn again every 3 s: a fixed order could keep step with a task's length.
CREATE OR REPLACE FUNCTION deck_divide_cap(limits "Queues", own_wanted bigint, at timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    draw bigint := floor(extract(epoch FROM at) / 3);
    room bigint;
BEGIN
    SELECT greatest(0, deck_cap(limits) - coalesce(sum(taken) FILTER (WHERE NOT deck_in_touch(s, at)), 0))
    INTO room FROM deck_share s WHERE namespace = limits.namespace AND queue = limits.name;
    room := room - least(own_wanted, (room + (hashtextextended('', draw) & 1)) / 2);

    WITH asking AS (
        SELECT id, worker, CASE WHEN deck_in_touch(s, at) THEN wanted ELSE 0 END AS wanted
        FROM deck_share s WHERE namespace = limits.namespace AND queue = limits.name
    ), even AS (
        -- The most that each can have, if those who want less have what they want.
        SELECT max(part) AS part FROM (
            SELECT div(
                room + wanted - sum(wanted) OVER (ORDER BY wanted, id),
                count(*) OVER (ORDER BY wanted DESC, id DESC)
            ) AS part FROM asking
        ) parts
    ), divided AS (
        SELECT id, least(wanted, part) + (
            wanted > part AND room - sum(least(wanted, part)) OVER ()
                >= row_number() OVER (ORDER BY wanted > part DESC, hashtextextended(worker, draw))
        )::integer AS due
        FROM asking, even
    )
    UPDATE deck_share s SET due = divided.due FROM divided
    WHERE s.id = divided.id AND s.due <> divided.due;
    RETURN FOUND;
END $$;

-- Gives a worker the next start times if it is its turn, and says when to ask again. They come
-- from `next_start_at`, as a claim's do, but up to 250 ms ahead, so that they arrive in time.
CREATE OR REPLACE FUNCTION deck_give_starts(
    limits "Queues", mine deck_share, own_waiting boolean, at timestamptz
) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    spacing interval := deck_rate_spacing(limits.rate_limit, limits.rate_period_seconds);
    spacing_us bigint := extract(epoch FROM spacing) * 1e6;
    most bigint := CASE WHEN own_waiting THEN deck_rate_batch(limits.rate_limit, limits.rate_period_seconds) ELSE greatest(1, 200000 / spacing_us) END;
    first timestamptz := greatest(limits.next_start_at, at);
    given bigint := 0;
    ask_at timestamptz;
    own_turn_ends timestamptz;
BEGIN
    SELECT first + coalesce(sum(least(starts_wanted, most)), 0) * spacing - interval '250 ms'
    INTO ask_at FROM deck_share s
    WHERE namespace = limits.namespace AND queue = limits.name AND deck_in_touch(s, at)
        AND (waiting_since, id) < (mine.waiting_since, mine.id);
    IF own_waiting THEN
        -- A claim cannot ask ahead, so it would never win. After a gate's turn, gates wait for it.
        SELECT max(starts_until + least(greatest(starts_until - starts_from, '50 ms'), '1 s'))
        INTO own_turn_ends FROM deck_share
        WHERE namespace = limits.namespace AND queue = limits.name
            AND starts_until = limits.next_start_at AND starts_until > starts_from;
    END IF;

    IF own_turn_ends > at THEN
        ask_at := first + interval '10 ms';
    -- Those ahead have had 150 ms to come, and the rate does not wait for them.
    ELSIF mine.starts_wanted > 0 AND (ask_at <= at OR first <= at + interval '100 ms') THEN
        given := least(mine.starts_wanted, most);
        UPDATE "Queues" SET next_start_at = first + given * spacing WHERE id = limits.id;
        UPDATE deck_share SET
            starts_wanted = 0, waiting_since = NULL,
            starts_from = first, starts_until = first + given * spacing
        WHERE id = mine.id;
        ask_at := first + given * spacing - interval '250 ms';
    END IF;
    RETURN json_build_object(
        'count', given, 'first_at_us', deck_microseconds(first), 'spacing_us', spacing_us,
        'ask_again_ms', least(greatest(ceil(extract(epoch FROM ask_at - at) * 1000) + 10, 10), 3000)
    );
END $$;

CREATE OR REPLACE FUNCTION deck_microseconds(at timestamptz) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT (extract(epoch FROM at) * 1e6)::bigint
$$;

-- Answers one queue of a worker's stored report, under the claim's lock. It returns {} if the
-- worker has no limit to enforce there, and null if that report is no longer its latest.
--
-- A gate takes no answer to an earlier report once it has written a later one. So it has the share
-- that it reports or one from an answer to this report, and the largest of those is counted.
CREATE OR REPLACE FUNCTION deck_share_out(
    ns text, q text, worker_name text, report_sequence bigint, default_zombie_timeout integer,
    served_version integer, at timestamptz DEFAULT NULL
) RETURNS json LANGUAGE plpgsql VOLATILE
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    limits "Queues";
    said jsonb;
    asked jsonb;
    capped boolean;
    rated boolean;
    lapse integer;
    old deck_share;
    mine deck_share;
    running bigint;
    own_demand bigint;
    granted bigint;
    moved boolean := false;
    starts json;
BEGIN
    PERFORM deck_require_schema(served_version);
    PERFORM deck_lock(ns, q, true);
    at := coalesce(at, clock_timestamp());
    SELECT details INTO said FROM deck_worker
    WHERE namespace = ns AND name = worker_name AND gone_at IS NULL
        AND (details -> 'sequence')::bigint = report_sequence;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    SELECT * INTO limits FROM "Queues" WHERE namespace = ns AND name = q;
    IF NOT deck_throttles(limits, said) THEN
        DELETE FROM deck_share WHERE namespace = ns AND queue = q AND worker = worker_name;
        RETURN '{}';
    END IF;
    asked := said -> 'queues' -> q -> 'limits';
    capped := deck_cap(limits) IS NOT NULL AND said -> 'enforces' ? 'max_workers';
    rated := limits.rate_limit IS NOT NULL AND said -> 'enforces' ? 'rate_limit';
    lapse := coalesce(limits.zombie_timeout_seconds, default_zombie_timeout);

    -- This also locks the row against the sweep.
    INSERT INTO deck_share AS s (namespace, queue, worker, seen_at, lapse_seconds, lapses_at)
    VALUES (ns, q, worker_name, at, lapse, at + lapse * interval '1 second')
    ON CONFLICT (namespace, queue, worker) DO UPDATE SET
        seen_at = at, lapse_seconds = lapse, lapses_at = greatest(s.lapses_at, excluded.lapses_at)
    RETURNING * INTO old;
    IF old.sequence > report_sequence THEN
        RETURN NULL;
    END IF;

    UPDATE deck_share SET
        sequence = report_sequence,
        size = greatest((asked ->> 'share')::bigint, CASE WHEN sequence = report_sequence THEN size ELSE 0 END),
        taken = CASE WHEN said -> 'enforces' ? 'max_workers' THEN greatest(
            (asked ->> 'share')::bigint, (said -> 'queues' -> q ->> 'running')::bigint,
            CASE WHEN sequence = report_sequence THEN taken END
        ) ELSE 0 END,
        wanted = CASE WHEN capped THEN coalesce((asked ->> 'share_wanted')::bigint, 0) ELSE 0 END,
        keeps_to_share = capped AND coalesce((asked ->> 'version')::bigint = limits.limits_version, false),
        counted = counted AND capped,
        starts_wanted = CASE WHEN rated THEN coalesce((asked ->> 'starts_wanted')::bigint, 0) ELSE 0 END,
        waiting_since = CASE WHEN rated AND (asked ->> 'starts_wanted')::bigint > 0 THEN coalesce(waiting_since, at) END
    WHERE id = old.id RETURNING * INTO mine;

    running := deck_count_running(limits);
    own_demand := deck_own_demand(limits, running);
    IF capped THEN
        moved := deck_divide_cap(limits, running + own_demand, at);
        SELECT least(due, deck_room_for(limits, worker_name)) INTO granted FROM deck_share WHERE id = mine.id;
    END IF;
    UPDATE deck_share SET
        size = greatest(size, granted), taken = greatest(taken, granted),
        told_version = limits.limits_version, told_size = granted
    WHERE id = mine.id RETURNING * INTO mine;
    -- Shares given before a worker said what it was running may be too large until they shrink.
    UPDATE deck_share SET counted = true
    WHERE namespace = ns AND queue = q AND keeps_to_share AND NOT counted AND NOT EXISTS (
        SELECT FROM deck_share s
        WHERE namespace = ns AND queue = q AND size > 0 AND size > deck_room_for(limits, s.worker)
    );
    IF moved OR capped AND mine.taken < old.taken THEN
        PERFORM deck_wake(ns, q);
    END IF;

    IF rated THEN
        -- Start times that were lost on the way, or discarded, need not delay the next one.
        IF old.sequence < report_sequence AND asked IS NOT NULL AND mine.starts_until = limits.next_start_at THEN
            limits.next_start_at := least(mine.starts_until, greatest(
                mine.starts_from,
                'epoch'::timestamptz + (asked ->> 'last_start_us' || ' us')::interval + deck_rate_spacing(limits.rate_limit, limits.rate_period_seconds)
            ));
            IF limits.next_start_at < mine.starts_until THEN
                UPDATE "Queues" SET next_start_at = limits.next_start_at WHERE id = limits.id;
                UPDATE deck_share SET starts_until = limits.next_start_at WHERE id = mine.id;
            END IF;
        END IF;
        starts := deck_give_starts(limits, mine, own_demand > 0 AND (
            deck_cap(limits) IS NULL OR deck_cap(limits) > running + deck_gates_part(limits, at)
        ), at);
    END IF;

    RETURN json_build_object(
        'version', limits.limits_version, 'at_us', deck_microseconds(at),
        'share', granted, 'lapse_seconds', lapse, 'starts', starts,
        -- Deck's own workers do not say when they stop wanting their part, so the gate must ask.
        'report_in_ms', CASE
            WHEN granted < mine.wanted AND running + own_demand > 0 THEN 500
            ELSE least(3000, lapse * 1000 / 4)
        END
    );
END $$;
