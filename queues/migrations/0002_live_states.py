from django.contrib.postgres.operations import AddConstraintNotValid
from django.db import migrations, models
from django.db.migrations.operations.base import Operation

import queues.models.fields

# Release 0.1 left no mark on its functions. With one, those that have been renamed are removed.
MARK_FUNCTIONS = """
    DO $$ DECLARE signature text; BEGIN
        FOR signature IN SELECT oid::regprocedure FROM pg_proc
            WHERE pronamespace = (
                SELECT relnamespace FROM pg_class WHERE oid = 'deck_job'::regclass
            ) AND proname IN (
                'deck_backoff', 'deck_claim', 'deck_count_jobs', 'deck_counts', 'deck_deadline',
                'deck_drop_payloads', 'deck_enqueue', 'deck_enqueue_many', 'deck_finish',
                'deck_fresh', 'deck_heartbeat', 'deck_holds', 'deck_lanes', 'deck_large_payload',
                'deck_leases', 'deck_lock', 'deck_max_attempts', 'deck_may_go_on', 'deck_payload',
                'deck_promote', 'deck_rate_batch', 'deck_rate_spacing', 'deck_read_holds',
                'deck_ready', 'deck_refuse_audit_change', 'deck_reschedule', 'deck_retire',
                'deck_room', 'deck_running', 'deck_running_deadline', 'deck_set_payload_apart',
                'deck_stop_reason', 'deck_waiting_deadline', 'deck_wake', 'deck_won'
            )
        LOOP
            EXECUTE 'COMMENT ON FUNCTION ' || signature || ' IS ''Installed by Deck.''';
        END LOOP;
    END $$
"""


def name_own_payload(model: str) -> list[Operation]:
    return [
        migrations.RenameField(model, "payload", "own_payload"),
        migrations.AlterField(
            model, "own_payload", queues.models.fields.PayloadField(db_column="payload", null=True)
        ),
    ]


class Migration(migrations.Migration):
    dependencies = [
        ("queues", "0001_initial"),
        # Even a `migrate queues` ends by creating permissions, which auth's first tables refuse.
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.RunSQL([MARK_FUNCTIONS], migrations.RunSQL.noop),
        migrations.SeparateDatabaseAndState(
            state_operations=[*name_own_payload("job"), *name_own_payload("finishedjob")]
        ),
        migrations.RenameField("builddrain", "drained_at", "started_at"),
        migrations.RenameField("builddrain", "drained_by", "started_by"),
        # The next migration checks the rows, with no lock that an enqueue would wait for.
        AddConstraintNotValid(
            "job",
            models.CheckConstraint(
                name="deck_job_state",
                condition=models.Q(state__in=["scheduled", "waiting", "running"]),
            ),
        ),
    ]
