from django.db import migrations, models


class Migration(migrations.Migration):
    functions_checksum = "ba3518e39c3e0f1e"

    dependencies = [("queues", "0014_many_queues")]

    operations = [
        migrations.CreateModel(
            name="Floor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField(db_collation="C")),
                ("queue", models.TextField(db_collation="C")),
                ("engine", models.TextField(db_collation="C")),
                ("priority", models.SmallIntegerField(null=True)),
                ("ready_at", models.DateTimeField()),
                ("passed", models.JSONField()),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "db_table": "deck_floor",
                "default_permissions": (),
                "indexes": [
                    models.Index(name="deck_floor_live", fields=["namespace", "expires_at"])
                ],
            },
        ),
    ]
