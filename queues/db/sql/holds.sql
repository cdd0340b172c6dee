-- The only answer to "what holds a queue at this time?". A pause ends at its deadline because
-- this compares times, not because anything runs. The planner inlines it into each caller.
--
-- `scope` is the queue's name, or '' for the whole namespace. For a task or a group it is null, so no
-- comparison takes those for either. `version` changes whenever a gate would have to act differently.
-- `ahead` adds the window occurrences that open within that time.
-- `in_force_from` is later than `at` only for those.
CREATE OR REPLACE FUNCTION deck_holds(at timestamptz, ahead interval DEFAULT '0')
RETURNS TABLE (
    namespace text, scope text, version text, pause_id bigint, key text, reason text,
    since timestamptz, actor jsonb, moved_by jsonb, moved_reason text, deadline timestamptz,
    duration_seconds integer, window_id bigint, settled boolean, in_force_from timestamptz,
    task text, group_name text
) LANGUAGE sql STABLE AS $$
    SELECT namespace::text, scope,
        concat(id, ':', extract(epoch FROM deadline)), id, key::text, reason,
        paused_at, paused_by, moved_by, moved_reason, deadline, duration_seconds, window_id, settled,
        in_force_from, held_task, held_group
    FROM (
        -- Only a window waits for its start, so a clock that steps back lifts no pause.
        SELECT *, least(paused_at, at) AS in_force_from, coalesce(queue, '')::text AS scope,
            NULL::text COLLATE "C" AS held_task, NULL::text COLLATE "C" AS held_group
        FROM dw_task_queue_pauses WHERE window_id IS NULL AND task IS NULL AND group_name IS NULL
        UNION ALL
        SELECT *, least(paused_at, at), NULL, task::text, group_name::text
        FROM dw_task_queue_pauses WHERE NOT (task IS NULL AND group_name IS NULL)
        UNION ALL
        SELECT *, paused_at, coalesce(queue, '')::text, NULL, NULL FROM dw_task_queue_pauses
        WHERE window_id IS NOT NULL AND paused_at <= at + ahead
    ) begun
    WHERE resumed_at IS NULL AND (deadline IS NULL OR deadline > at)
    UNION ALL
    SELECT namespace::text, name::text,
        concat('inactive:', extract(epoch FROM deactivated_at)), NULL, NULL, deactivation_reason,
        deactivated_at, deactivated_by, NULL, '', NULL, NULL, NULL, true,
        least(deactivated_at, at), NULL, NULL
    FROM "Queues"
    WHERE NOT active
$$;

-- For `queues.dispatch.holds.read`. Planning this takes longer than running it, and a function
-- keeps its plan. The outer join gives the time even when nothing is held.
CREATE OR REPLACE FUNCTION deck_read_holds(
    at timestamptz, ahead interval, namespaces text[], scopes text[], narrow boolean
) RETURNS TABLE (
    moment timestamptz, namespace text, queue text, version text, pause_id bigint, key text,
    reason text, since timestamptz, actor text, moved_by text, moved_reason text,
    deadline timestamptz, duration_seconds integer, window_id bigint, settled boolean,
    in_force_from timestamptz, task text, group_name text
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    at := coalesce(at, clock_timestamp());
    RETURN QUERY
    SELECT at, h.namespace, nullif(h.scope, ''), h.version, h.pause_id, h.key, h.reason, h.since,
        h.actor::text, h.moved_by::text, h.moved_reason, h.deadline, h.duration_seconds,
        h.window_id, h.settled, h.in_force_from, h.task, h.group_name
    FROM (SELECT) one LEFT JOIN deck_holds(at, ahead) h
        ON (namespaces IS NULL OR h.namespace = ANY (namespaces))
            AND CASE WHEN h.scope IS NULL THEN narrow ELSE scopes IS NULL OR h.scope = ANY (scopes) END
    ORDER BY h.since, h.pause_id;
END $$;

-- The lock that orders claims against controls: the namespace first, then the queue. A null queue
-- locks the whole namespace. Advisory locks queue fairly, so busy claimers cannot starve a pause.
CREATE OR REPLACE FUNCTION deck_lock(ns text, q text, exclusive boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    namespace_key bigint := hashtextextended('deck/' || ns, 0);
    queue_key bigint := hashtextextended('deck/' || ns || '/' || q, 0);
BEGIN
    -- Any stricter level would keep reading the snapshot from before the wait for the lock.
    -- A test's transaction has no rivals, and says so: see `queues.db.transactions.joining`.
    IF current_setting('transaction_isolation') <> 'read committed'
        AND current_setting('deck.joining', true) IS DISTINCT FROM 'on'
    THEN
        RAISE 'Deck claims and controls need READ COMMITTED, not %',
            upper(current_setting('transaction_isolation'));
    END IF;
    IF q IS NULL THEN
        PERFORM pg_advisory_xact_lock(namespace_key);
    ELSIF exclusive THEN
        PERFORM pg_advisory_xact_lock_shared(namespace_key), pg_advisory_xact_lock(queue_key);
    ELSE
        PERFORM pg_advisory_xact_lock_shared(namespace_key),
            pg_advisory_xact_lock_shared(queue_key);
    END IF;
END $$;
