from django.db import migrations, models


def row_id() -> models.BigAutoField:
    return models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    functions_checksum = "fac2164a3e0f5414"

    dependencies = [("queues", "0005_workers")]

    operations = [
        migrations.AddField("minute", "delivered", models.BigIntegerField(db_default=0)),
        migrations.AddField("minute", "knew_outcomes", models.BooleanField(db_default=False)),
        migrations.AddField("minute", "knew_waiting", models.BooleanField(db_default=False)),
        migrations.AddField("minute", "knew_wait", models.BooleanField(db_default=False)),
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
