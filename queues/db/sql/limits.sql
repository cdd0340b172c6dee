-- The queue's cap, or null. A trial runs one job at a time.
CREATE OR REPLACE FUNCTION deck_cap(limits "Queues") RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN limits.on_trial THEN 1 ELSE limits.max_workers END
$$;

-- A rate limit spaces starts evenly, so nothing is saved up while a queue is paused or idle.
-- One claim may take 50 ms' worth, which keeps high rates reachable.
CREATE OR REPLACE FUNCTION deck_rate_batch(rate integer, seconds integer) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT greatest(1, rate / (20 * seconds))
$$;

-- The time that each start buys. With N starts allowed per period and batches of at most B, the
-- batches before the last one in any period hold at most N - B starts, so the period holds N.
CREATE OR REPLACE FUNCTION deck_rate_spacing(rate integer, seconds integer) RETURNS interval LANGUAGE sql IMMUTABLE AS $$
    SELECT ceil(seconds * 1e6 / (rate - deck_rate_batch(rate, seconds) + 1)) * interval '1 microsecond'
$$;

-- How many jobs it lets start now.
CREATE OR REPLACE FUNCTION deck_rate_room(rate integer, seconds integer, next_start_at timestamptz, at timestamptz)
RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN next_start_at > at THEN 0 ELSE deck_rate_batch(rate, seconds) END
$$;

CREATE OR REPLACE FUNCTION deck_count_running(limits "Queues") RETURNS bigint LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN (
        SELECT count(*) FROM deck_job
        WHERE namespace = limits.namespace AND queue = limits.name AND state = 'running'
    );
END $$;

-- A gate reports every 3 s. Nothing is kept for one that has stopped, beyond what it has taken.
CREATE OR REPLACE FUNCTION deck_in_touch(share deck_share, at timestamptz)
RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT share.seen_at > at - interval '5 seconds'
$$;

-- How much of the cap gated workers have, or are due. Otherwise a busy worker of Deck's own would
-- take each slot again as soon as it was free.
CREATE OR REPLACE FUNCTION deck_gates_part(limits "Queues", at timestamptz)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT coalesce(sum(greatest(taken, CASE WHEN deck_in_touch(s, at) THEN due END)), 0)
        FROM deck_share s WHERE namespace = limits.namespace AND queue = limits.name
    );
END $$;

-- How many of `wanted` jobs the limits let start. Exact only under the queue's exclusive lock.
CREATE OR REPLACE FUNCTION deck_startable(limits "Queues", wanted integer, at timestamptz)
RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF limits.on_trial THEN
        IF EXISTS (SELECT FROM deck_failed_trials(limits.namespace) WHERE queue = limits.name) THEN
            RETURN 0;
        END IF;
    END IF;
    IF limits.rate_limit IS NOT NULL THEN
        wanted := least(wanted, deck_rate_room(limits.rate_limit, limits.rate_period_seconds, limits.next_start_at, at));
    END IF;
    IF deck_cap(limits) IS NOT NULL AND wanted > 0 THEN
        wanted := least(wanted, greatest(0, deck_cap(limits) - deck_count_running(limits)
            - CASE WHEN limits.gated_engines = '[]' THEN 0 ELSE deck_gates_part(limits, at) END));
    END IF;
    RETURN greatest(wanted, 0);
END $$;

CREATE OR REPLACE FUNCTION deck_max_attempts(options jsonb, queue_max integer)
RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce((options ->> 'max_attempts')::integer, queue_max, 1)
$$;

-- The only answer to "if this attempt ends badly, does the job get another?". `stop` is from
-- deck_stop_reason, and `final` is the worker's word that its error must not be retried.
CREATE OR REPLACE FUNCTION deck_will_retry(
    spent integer, max_attempts integer, stop text DEFAULT NULL, final boolean DEFAULT false
) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT spent < max_attempts AND coalesce(stop IN ('start_to_close', 'heartbeat'), NOT final)
$$;

-- An HTTP job's own list is exact. A task's `backoff` is a list, or a first wait that doubles up to
-- 10 years. A list's last entry repeats. With neither it is 1 s, doubling up to an hour.
CREATE OR REPLACE FUNCTION deck_backoff(options jsonb, spent integer) RETURNS interval LANGUAGE sql AS $$
    SELECT interval '1 second' * coalesce(
        (options -> 'backoff_seconds' ->> (spent - 1))::float8,
        (options -> 'backoff_seconds' ->> -1)::float8,
        (1 + random() / 10) * CASE jsonb_typeof(options -> 'backoff')
            WHEN 'array' THEN coalesce(options -> 'backoff' -> (spent - 1), options -> 'backoff' -> -1)::float8
            WHEN 'number' THEN least((options -> 'backoff')::float8 * 2 ^ least(spent - 1, 60), 315360000)
            ELSE least(2 ^ least(spent - 1, 12), 3600)
        END
    )
$$;
