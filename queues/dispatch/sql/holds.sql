-- The only answer to "what holds a queue at this time?". A pause ends at its deadline because
-- this compares times, not because anything runs. The planner inlines it into each caller.
--
-- `scope` is the queue's name, or '' for the whole namespace. `version` changes whenever a gate
-- would have to act differently. `ahead` adds the window occurrences that open within that time.
CREATE FUNCTION deck_holds(at timestamptz, ahead interval DEFAULT '0')
RETURNS TABLE (
    namespace text, scope text, version text, pause_id bigint, key text, reason text,
    since timestamptz, actor jsonb, moved_by jsonb, deadline timestamptz,
    duration_seconds integer, window_id bigint, settled boolean
) LANGUAGE sql STABLE AS $$
    SELECT namespace::text, coalesce(queue, '')::text,
        concat(id, ':', extract(epoch FROM deadline)), id, key::text, reason,
        paused_at, paused_by, moved_by, deadline, duration_seconds, window_id, settled
    FROM dw_task_queue_pauses
    WHERE resumed_at IS NULL AND paused_at <= at + ahead AND (deadline IS NULL OR deadline > at)
    UNION ALL
    SELECT namespace::text, name::text,
        concat('inactive:', extract(epoch FROM deactivated_at)), NULL, NULL, deactivation_reason,
        deactivated_at, deactivated_by, NULL, NULL, NULL, NULL, true
    FROM "Queues"
    WHERE NOT active
$$;

-- The lock that orders claims against controls: the namespace first, then the queue. A null queue
-- locks the whole namespace. Advisory locks queue fairly, so busy claimers cannot starve a pause.
CREATE FUNCTION deck_lock(ns text, q text, exclusive boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    namespace_key bigint := hashtextextended('deck/' || ns, 0);
    queue_key bigint := hashtextextended('deck/' || ns || '/' || q, 0);
BEGIN
    -- Any stricter level would keep reading the snapshot from before the wait for the lock.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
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
