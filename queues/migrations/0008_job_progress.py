from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("queues", "0007_task_options")]

    operations = [
        migrations.AddField("job", "turn_at", models.DateTimeField(null=True)),
        migrations.CreateModel(
            name="JobProgress",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("job_id", models.BigIntegerField()),
                ("attempt", models.IntegerField()),
                ("done", models.BigIntegerField()),
                ("total", models.BigIntegerField(null=True)),
                ("note", models.TextField(blank=True)),
                ("changed_at", models.DateTimeField()),
            ],
            options={
                "db_table": "deck_job_progress",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("job_id", "attempt"), name="deck_job_progress_key"
                    )
                ],
            },
        ),
    ]
