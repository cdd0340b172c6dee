from django.db import migrations, models


def row_id() -> models.BigAutoField:
    return models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    dependencies = [("queues", "0005_workers")]

    operations = [
        migrations.AddField("minute", "delivered", models.BigIntegerField(db_default=0)),
        migrations.AddField("minute", "knew_outcomes", models.BooleanField(db_default=False)),
        migrations.AddField("minute", "knew_waiting", models.BooleanField(db_default=False)),
        migrations.AddField("minute", "knew_wait", models.BooleanField(db_default=False)),
        migrations.AddField("queue", "limits_version", models.IntegerField(db_default=0)),
        migrations.CreateModel(
            name="Share",
            fields=[
                ("id", row_id()),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("queue", models.CharField(db_collation="C", max_length=255)),
                ("worker", models.CharField(db_collation="C", max_length=255)),
                ("sequence", models.BigIntegerField(db_default=-1)),
                ("seen_at", models.DateTimeField()),
                ("lapse_seconds", models.IntegerField()),
                ("lapses_at", models.DateTimeField()),
                ("size", models.BigIntegerField(db_default=0)),
                ("taken", models.BigIntegerField(db_default=0)),
                ("wanted", models.BigIntegerField(db_default=0)),
                ("due", models.BigIntegerField(db_default=0)),
                ("told_version", models.IntegerField(null=True)),
                ("told_size", models.BigIntegerField(null=True)),
                ("counted", models.BooleanField(db_default=False)),
                ("keeps_to_share", models.BooleanField(db_default=False)),
                ("starts_wanted", models.BigIntegerField(db_default=0)),
                ("waiting_since", models.DateTimeField(null=True)),
                ("starts_from", models.DateTimeField(null=True)),
                ("starts_until", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "deck_share",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "queue", "worker"), name="deck_share_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="GateFailure",
            fields=[
                ("id", row_id()),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("queue", models.CharField(db_collation="C", max_length=255)),
                ("kind", models.CharField(db_collation="C", max_length=16)),
                ("engine", models.CharField(db_collation="C", max_length=16)),
                ("task", models.CharField(blank=True, db_collation="C", max_length=255)),
                ("error_type", models.CharField(blank=True, db_collation="C", max_length=255)),
                ("failed", models.BigIntegerField()),
                ("retried", models.BigIntegerField()),
                ("first_at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                ("message", models.TextField(blank=True)),
                ("traceback", models.TextField(blank=True)),
            ],
            options={
                "db_table": "deck_gate_failure",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "queue", "kind"), name="deck_gate_failure_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="GateTotals",
            fields=[
                ("id", row_id()),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("worker", models.CharField(db_collation="C", max_length=255)),
                ("counted", models.JSONField(db_default={})),
                ("paced_until", models.DateTimeField()),
            ],
            options={
                "db_table": "deck_gate_totals",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "worker"), name="deck_gate_totals_key"
                    )
                ],
            },
        ),
    ]
