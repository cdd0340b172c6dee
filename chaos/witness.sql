-- The checker's own record of leases. A row's commit time says when the lease began or ended.
CREATE TABLE chaos_lease (
    job bigint, attempt integer, queue text, worker text, change integer,
    uncharged boolean, snoozed boolean, task text, group_name text, started_at timestamptz
);

CREATE FUNCTION chaos_witness() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.state = 'running' THEN
        INSERT INTO chaos_lease VALUES (
            OLD.id, OLD.attempt, OLD.queue, OLD.worker, -1,
            NEW.spent < OLD.spent, NEW.snoozes > OLD.snoozes, OLD.task, OLD.group_name, OLD.started_at
        );
    END IF;
    IF NEW.state = 'running' THEN
        INSERT INTO chaos_lease VALUES (
            NEW.id, NEW.attempt, NEW.queue, NEW.worker, 1,
            NULL, NULL, NEW.task, NEW.group_name, NEW.started_at
        );
        -- Some claims are slow to commit, so that controls, other claims and faults meet them.
        IF NEW.id % 50 = 0 THEN
            PERFORM pg_sleep(0.05);
        END IF;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER chaos_witness_update AFTER UPDATE ON deck_job FOR EACH ROW
    WHEN (OLD.state <> NEW.state OR OLD.attempt <> NEW.attempt) EXECUTE FUNCTION chaos_witness();
CREATE TRIGGER chaos_witness_delete AFTER DELETE ON deck_job FOR EACH ROW
    EXECUTE FUNCTION chaos_witness();
