-- Runs of failures, and trials. A report notes its attempts in its own transaction, and waits for no
-- lock to do so. `queues.controls.breaker` acts on them afterwards, under the target's lock.

-- Whether a failure on this queue may matter.
CREATE OR REPLACE FUNCTION deck_notes_failures(ns text, q text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM "Queues" WHERE namespace = ns AND name = q AND breaker IS NOT NULL)
        OR EXISTS (SELECT FROM deck_trial WHERE namespace = ns);
END $$;

-- `ended` is a list in the order of ending. Each has the columns below, with no `error_type` for a
-- success. `overtaken` marks a failure whose run a success has ended already.
-- The setting `deck.judge` then tells the caller whether deck_breaker_verdicts may have news.
CREATE OR REPLACE FUNCTION deck_note_attempts(ns text, ended jsonb) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    one record;
    noted boolean := false;
BEGIN
    FOR one IN SELECT * FROM jsonb_to_recordset(ended) AS e (
        queue text, task text, group_name text, job text, began_at timestamptz, error_type text,
        overtaken boolean
    ) LOOP
        INSERT INTO deck_attempt (namespace, queue, task, trial, job, began_at, error_type)
        SELECT ns, one.queue, one.task, t.id, one.job, one.began_at, one.error_type FROM deck_trial t
        WHERE t.namespace = ns AND t.since <= one.began_at
            AND (t.queue = one.queue OR t.task = one.task OR t.group_name = one.group_name);
        noted := noted OR FOUND;
        IF one.error_type IS NULL THEN
            -- Whoever has locked a row is deleting it.
            DELETE FROM deck_attempt WHERE id = ANY (ARRAY(
                SELECT id FROM deck_attempt
                WHERE namespace = ns AND queue = one.queue AND trial IS NULL
                    AND task IS NOT DISTINCT FROM one.task
                FOR UPDATE SKIP LOCKED
            ));
        ELSIF one.overtaken IS NOT TRUE THEN
            INSERT INTO deck_attempt (namespace, queue, task, job, began_at, error_type)
            SELECT ns, one.queue, one.task, one.job, one.began_at, one.error_type FROM "Queues"
            WHERE namespace = ns AND name = one.queue AND breaker IS NOT NULL AND NOT EXISTS (
                SELECT FROM deck_attempt
                WHERE namespace = ns AND queue = one.queue AND trial IS NULL AND job = one.job
                    AND task IS NOT DISTINCT FROM one.task
            );
            noted := noted OR FOUND;
        END IF;
    END LOOP;
    IF noted THEN
        PERFORM set_config('deck.judge', 'on', true);
    END IF;
END $$;

-- For jobs of one queue that have just entered history. With no trial and no run, it reads two empty
-- ranges of an index. Otherwise it notes only the successes that end a run or belong to a trial.
CREATE OR REPLACE FUNCTION deck_note_successes(ns text, q text, ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM deck_trial WHERE namespace = ns)
        OR EXISTS (SELECT FROM deck_attempt WHERE namespace = ns AND queue = q AND trial IS NULL)
    THEN
        PERFORM deck_note_attempts(ns, jsonb_agg(jsonb_build_object(
            'queue', q, 'task', task, 'group_name', group_name, 'job', id, 'began_at', started_at
        ))) FROM (
            SELECT id, task, group_name, started_at, row_number() OVER (PARTITION BY task) AS nth
            FROM deck_finished_job WHERE id = ANY (ids) AND state || '' = 'succeeded'  -- By the key alone.
        ) done
        WHERE nth = 1 OR EXISTS (
            SELECT FROM deck_trial t
            WHERE t.namespace = ns AND (t.queue = q OR t.task = done.task OR t.group_name = done.group_name)
        );
    END IF;
END $$;

-- When the breaker's latest pause on a target ended, or will. An attempt that began earlier belongs to
-- the trouble that was paused for. That includes what a gate started before it heard of the pause.
CREATE OR REPLACE FUNCTION deck_breaker_rested(ns text, q text, task_name text, group_named text)
RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT coalesce((
        SELECT coalesce(resumed_at, deadline, 'infinity') FROM dw_task_queue_pauses
        WHERE key = 'breaker' AND namespace = ns
            AND coalesce(queue, task, group_name) = coalesce(q, task_name, group_named)
            AND (queue IS NULL, task IS NULL, group_name IS NULL)
                = (q IS NULL, task_name IS NULL, group_named IS NULL)
        ORDER BY paused_at DESC LIMIT 1
    ), '-infinity')
$$;

-- How far a trial has come: its successes before any failure, and that failure.
CREATE OR REPLACE FUNCTION deck_trial_progress(t deck_trial)
RETURNS TABLE (successes bigint, error_type text, failed_in text, failing_since timestamptz)
LANGUAGE sql STABLE AS $$
    WITH counted AS (
        SELECT * FROM deck_attempt
        WHERE trial = t.id AND began_at >= (SELECT deck_breaker_rested(t.namespace, t.queue, t.task, t.group_name))
    )
    SELECT (
        SELECT count(DISTINCT job) FROM counted
        WHERE error_type IS NULL AND (failure.id IS NULL OR id < failure.id)
    ), failure.error_type::text, failure.queue::text, failure.began_at
    FROM (SELECT) one LEFT JOIN (
        SELECT * FROM counted WHERE error_type IS NOT NULL ORDER BY id LIMIT 1
    ) failure ON true
$$;

-- The trials that have had a failure, and are about to be judged. They start nothing meanwhile. Inlined.
CREATE OR REPLACE FUNCTION deck_failed_trials(ns text) RETURNS SETOF deck_trial LANGUAGE sql STABLE AS $$
    SELECT * FROM deck_trial t
    WHERE t.namespace = ns AND CASE
        WHEN EXISTS (SELECT FROM deck_attempt WHERE trial = t.id AND error_type IS NOT NULL)
        THEN (SELECT error_type IS NOT NULL FROM deck_trial_progress(t))
    END
$$;

-- What is to be done now. A row with a `trial` has passed it, or with an `error_type` failed it.
-- Any other has a run of failures that trips the breaker of the queue `failed_in`.
CREATE OR REPLACE FUNCTION deck_breaker_verdicts(successes_needed integer)
RETURNS TABLE (
    namespace text, queue text, task text, group_name text, trial bigint, error_type text,
    failed_in text, failing_since timestamptz, failures bigint, pause_seconds integer
) LANGUAGE plpgsql STABLE SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT t.namespace::text, t.queue::text, t.task::text, t.group_name::text, t.id,
        CASE WHEN p.successes < successes_needed THEN p.error_type END,
        p.failed_in, p.failing_since, 1::bigint, t.pause_seconds
    FROM deck_trial t, deck_trial_progress(t) p
    WHERE t.id IN (SELECT a.trial FROM deck_attempt a)
        AND (p.successes >= successes_needed OR p.error_type IS NOT NULL);

    RETURN QUERY
    SELECT run.namespace::text, run.whole_queue::text, run.task::text, NULL::text, NULL::bigint,
        (array_agg(a.error_type::text ORDER BY a.id DESC))[1], run.queue::text, min(a.began_at),
        count(DISTINCT a.job), run.cool_down
    FROM (
        SELECT a.namespace, a.queue, a.task, CASE WHEN a.task IS NULL THEN a.queue END AS whole_queue,
            q.breaker, q.breaker_cool_down_seconds AS cool_down, array_agg(a.id) AS ids
        FROM deck_attempt a JOIN "Queues" q ON q.namespace = a.namespace AND q.name = a.queue
        WHERE a.trial IS NULL
        GROUP BY a.namespace, a.queue, a.task, q.id HAVING count(*) >= q.breaker
    ) run JOIN deck_attempt a ON a.id = ANY (run.ids)
    WHERE a.began_at >= deck_breaker_rested(run.namespace, run.whole_queue, run.task, NULL)
    GROUP BY run.namespace, run.queue, run.whole_queue, run.task, run.breaker, run.cool_down
    HAVING count(DISTINCT a.job) >= run.breaker;
END $$;

-- Deletes the attempts that can no longer count.
CREATE OR REPLACE FUNCTION deck_forget_attempts() RETURNS void LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    DELETE FROM deck_attempt WHERE id = ANY (ARRAY(
        SELECT id FROM deck_attempt a
        WHERE CASE WHEN trial IS NOT NULL THEN NOT EXISTS (SELECT FROM deck_trial t WHERE t.id = a.trial)
            ELSE began_at < deck_breaker_rested(namespace, CASE WHEN task IS NULL THEN queue END, task, NULL)
                OR NOT EXISTS (
                    SELECT FROM "Queues" q
                    WHERE q.namespace = a.namespace AND q.name = a.queue AND q.breaker IS NOT NULL
                )
            END
        FOR UPDATE SKIP LOCKED
    ));
END $$;
