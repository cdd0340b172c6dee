-- The checker's own record of leases. A row's commit time says when the lease began or ended.
CREATE TABLE chaos_lease (job bigint, attempt integer, queue text, change integer, given_back boolean);

CREATE FUNCTION chaos_witness() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.state = 'running' THEN
        INSERT INTO chaos_lease VALUES (OLD.id, OLD.attempt, OLD.queue, -1, NEW.state = 'waiting');
    END IF;
    IF NEW.state = 'running' THEN
        INSERT INTO chaos_lease VALUES (NEW.id, NEW.attempt, NEW.queue, 1);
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
