from django.conf import settings
from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    dependencies = [
        ("queues", "0003_check_live_states"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField("delivery", "wrong_address_since", models.DateTimeField(null=True)),
        migrations.CreateModel(
            name="Confirmation",
            fields=[
                (
                    "key",
                    models.CharField(
                        db_collation="C", max_length=64, primary_key=True, serialize=False
                    ),
                ),
                ("values_digest", models.CharField(db_collation="C", max_length=64)),
                ("outcome", models.JSONField(null=True)),
                ("at", models.DateTimeField(db_default=Now())),
            ],
            options={"db_table": "deck_confirmation", "default_permissions": ()},
        ),
        migrations.AddField("pause", "moved_reason", models.TextField(blank=True, db_default="")),
        migrations.CreateModel(
            name="Person",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("removals", models.IntegerField(db_default=0)),
                ("made_staff", models.BooleanField(db_default=False)),
            ],
            options={"db_table": "deck_person", "default_permissions": ()},
        ),
        # With a constant default, PostgreSQL adds a column without reading the table.
        migrations.AddField("job", "cancel_told", models.BooleanField(db_default=False)),
        migrations.AddField("finishedjob", "cancelled_late", models.BooleanField(db_default=False)),
        migrations.AddField("countchange", "unrun", models.BooleanField(db_default=False)),
    ]
