from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("queues", "0011_task_counts")]

    operations = [
        migrations.CreateModel(
            name="Trial",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                (
                    "queue",
                    models.CharField(blank=True, db_collation="C", max_length=255, null=True),
                ),
                ("task", models.CharField(blank=True, db_collation="C", max_length=255, null=True)),
                (
                    "group",
                    models.CharField(
                        blank=True,
                        db_collation="C",
                        db_column="group_name",
                        max_length=255,
                        null=True,
                    ),
                ),
            ],
            options={
                "db_table": "deck_trial",
                "default_permissions": (),
            },
        ),
    ]
