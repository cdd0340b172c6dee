-- The view `deck_schema` is made with the functions, and each migration begins by dropping it.
-- Reading it takes a lock, so a transaction either ends before a migration or is refused after it.
CREATE OR REPLACE FUNCTION deck_require_schema(served integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    installed integer := (SELECT version FROM deck_schema);
BEGIN
    IF installed <> served THEN
        RAISE 'Deck''s schema is at version %, and this process serves version %. Restart it on '
            'the version of Deck that last ran migrate.', installed, served USING ERRCODE = '55D01';
    END IF;
END $$;
