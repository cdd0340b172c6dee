from django.db import migrations, models

# Release 0.1 could store a time after the year 9999, where no list or repair looks.
BRING_WITHIN_LISTS = """
    UPDATE deck_job SET ready_at = '9999-12-30 00:00Z'
    WHERE state = 'scheduled' AND ready_at > '9999-12-30 00:00Z'
"""


class Migration(migrations.Migration):
    dependencies = [("queues", "0004_people")]

    operations = [
        migrations.RunSQL([BRING_WITHIN_LISTS], migrations.RunSQL.noop),
        migrations.AddField("worker", "shutdown_at", models.DateTimeField(null=True)),
        migrations.AddField("minute", "unrun", models.BigIntegerField(db_default=0)),
        migrations.CreateModel(
            name="SampledMinute",
            fields=[("minute", models.DateTimeField(primary_key=True, serialize=False))],
            options={"db_table": "deck_sampled_minute", "default_permissions": ()},
        ),
        migrations.AddField("person", "cleared_at", models.DateTimeField(null=True)),
        migrations.AddField("queue", "forgot_engine", models.BooleanField(db_default=False)),
        migrations.AddField("repair", "engines", models.JSONField(db_default={})),
        migrations.AddField("worker", "retiring_since", models.DateTimeField(null=True)),
        migrations.AddField("job", "snoozes", models.IntegerField(db_default=0)),
        migrations.AddField("finishedjob", "snoozes", models.IntegerField(db_default=0)),
        migrations.AddField("job", "snoozed_at", models.DateTimeField(null=True)),
        migrations.AddField("job", "alone", models.BooleanField(db_default=False)),
        migrations.AddIndex(
            "job",
            models.Index(
                name="deck_job_alone",
                fields=["namespace", "queue", "-priority", "ready_at", "id"],
                condition=models.Q(alone=True),
            ),
        ),
        migrations.AddField("worker", "tasks", models.JSONField(null=True)),
        migrations.AddField("job", "aside", models.BooleanField(db_default=False)),
        migrations.AddField("job", "aside_for", models.TextField(db_collation="C", null=True)),
        migrations.RemoveIndex("job", "deck_job_waiting"),
        migrations.AddIndex(
            "job",
            models.Index(
                name="deck_job_waiting",
                fields=["namespace", "-queue", "-engine", "-aside", "-priority", "ready_at", "id"],
                condition=models.Q(state="waiting"),
            ),
        ),
        migrations.AddIndex(
            "job",
            models.Index(
                name="deck_job_aside",
                fields=["namespace", "queue", "engine", "aside_for", "-priority", "ready_at", "id"],
                condition=models.Q(aside_for__isnull=False),
            ),
        ),
    ]
