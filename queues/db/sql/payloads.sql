-- PostgreSQL compresses or moves out a row's long values each time it is inserted. So a payload that
-- would bring its job near that size, about 2 KB, goes in a table of its own.

CREATE OR REPLACE FUNCTION deck_store_large_payload() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO deck_large_payload VALUES (NEW.id, NEW.payload);
    NEW.payload := NULL;
    RETURN NEW;
END $$;

CREATE TRIGGER deck_store_large_payload BEFORE INSERT ON deck_job FOR EACH ROW
    WHEN (octet_length(NEW.payload) > 1500) EXECUTE FUNCTION deck_store_large_payload();

CREATE OR REPLACE FUNCTION deck_large_payload(job bigint) RETURNS text LANGUAGE plpgsql STABLE
SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT payload FROM deck_large_payload WHERE job_id = job);
END $$;

CREATE OR REPLACE FUNCTION deck_payload(job bigint, own text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT coalesce(own, deck_large_payload(job))
$$;

-- For the claim: the first of these jobs whose payloads fit together, and the bytes left after them.
-- `octet_length` reads a value's size without fetching it.
CREATE OR REPLACE FUNCTION deck_keep_to_bytes(INOUT chosen bigint[], INOUT bytes_left bigint, at_least_one boolean)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT array_agg(id), bytes_left - max(total) INTO chosen, bytes_left FROM (
        SELECT id, row_number() OVER in_order AS place, sum(coalesce(
            octet_length(payload), (SELECT octet_length(l.payload) FROM deck_large_payload l WHERE l.job_id = id)
        )) OVER in_order AS total
        FROM deck_job WHERE id = ANY (chosen)
        WINDOW in_order AS (ORDER BY priority DESC, ready_at, id)
    ) sized
    WHERE total <= bytes_left OR at_least_one AND place = 1;
END $$;

-- A retried job leaves history too, but lives on.
CREATE OR REPLACE FUNCTION deck_drop_payloads() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM deck_large_payload WHERE job_id = ANY (ARRAY(
        SELECT id FROM went
        WHERE payload IS NULL AND NOT EXISTS (SELECT FROM deck_job WHERE id = went.id OFFSET 0)
    ));
    RETURN NULL;
END $$;

CREATE TRIGGER deck_drop_payloads AFTER DELETE ON deck_finished_job
    REFERENCING OLD TABLE AS went EXECUTE FUNCTION deck_drop_payloads();
