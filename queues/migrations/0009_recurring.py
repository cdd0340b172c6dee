from django.db import migrations, models


def row_id() -> models.BigAutoField:
    return models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    dependencies = [("queues", "0008_job_progress")]

    operations = [
        migrations.CreateModel(
            name="Declaration",
            fields=[
                ("id", row_id()),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("task", models.CharField(db_collation="C", max_length=255)),
                ("digest", models.CharField(db_collation="C", max_length=64)),
                ("cron", models.CharField(max_length=255)),
                ("time_zone", models.CharField(max_length=64)),
                ("kind", models.JSONField()),
                ("payload", models.TextField()),
                ("appeared_at", models.DateTimeField()),
            ],
            options={
                "db_table": "deck_declaration",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "digest"), name="deck_declaration_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TaskSchedule",
            fields=[
                ("id", row_id()),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("task", models.CharField(db_collation="C", max_length=255)),
                ("declaration", models.ForeignKey("queues.declaration", models.CASCADE)),
                ("next_at", models.DateTimeField()),
                ("advanced_at", models.DateTimeField(null=True)),
                ("job_ids", models.JSONField(default=list)),
                ("skipped", models.IntegerField(db_default=0)),
                ("outcome", models.CharField(blank=True, db_collation="C", max_length=16)),
                ("outcome_job_id", models.BigIntegerField(null=True)),
                ("outcome_at", models.DateTimeField(null=True)),
                ("off_at", models.DateTimeField(null=True)),
                ("off_by", models.JSONField(null=True)),
                ("off_reason", models.TextField(blank=True)),
            ],
            options={
                "db_table": "deck_task_schedule",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "task"), name="deck_task_schedule_key"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(off_at__isnull=True, off_by__isnull=True)
                        | models.Q(off_at__isnull=False, off_by__isnull=False),
                        name="deck_task_schedule_off_by_someone",
                    ),
                ],
            },
        ),
    ]
