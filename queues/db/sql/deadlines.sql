-- The nearest time that Python can show in every zone. Its `datetime.min` and `max` are not such.
CREATE OR REPLACE FUNCTION deck_readable(at timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN at < '0001-01-02 00:00Z' THEN '0001-01-02 00:00Z'
        WHEN at > '9999-12-30 00:00Z' THEN '9999-12-30 00:00Z'
        ELSE at
    END
$$;

-- The named timeout, counted from `since`. Null if the job has none, which `least` ignores.
CREATE OR REPLACE FUNCTION deck_deadline(options jsonb, timeout text, since timestamptz)
RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT since + (options ->> timeout)::float8 * interval '1 second'
$$;

CREATE OR REPLACE FUNCTION deck_waiting_deadline(options jsonb, close_by timestamptz, ready_at timestamptz)
RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT least(close_by, deck_deadline(options, 'schedule_to_start', ready_at))
$$;

CREATE OR REPLACE FUNCTION deck_running_deadline(
    options jsonb, close_by timestamptz, started_at timestamptz, progress_at timestamptz
) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT least(
        close_by,
        deck_deadline(options, 'start_to_close', started_at),
        deck_deadline(options, 'heartbeat', progress_at)
    )
$$;

CREATE OR REPLACE FUNCTION deck_may_go_on(job deck_job, at timestamptz) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT job.cancel_requested AND coalesce(job.overdue_at > at, true)
$$;

-- Why the job should not go on at that time, or null.
CREATE OR REPLACE FUNCTION deck_stop_reason(job deck_job, at timestamptz)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN deck_may_go_on(job, at) THEN NULL
        WHEN job.cancel_requested THEN 'cancelled'
        WHEN job.overdue_at = job.close_by THEN 'schedule_to_close'
        WHEN job.state <> 'running' THEN 'schedule_to_start'
        WHEN job.overdue_at = deck_deadline(job.options, 'start_to_close', job.started_at)
            THEN 'start_to_close'
        ELSE 'heartbeat'
    END
$$;
