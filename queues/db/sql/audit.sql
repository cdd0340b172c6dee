CREATE OR REPLACE FUNCTION deck_refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'The audit log is append-only' USING ERRCODE = 'restrict_violation';
END $$;

CREATE TRIGGER deck_audit_append_only BEFORE UPDATE OR DELETE ON deck_audit_entry
    FOR EACH ROW EXECUTE FUNCTION deck_refuse_audit_change();
