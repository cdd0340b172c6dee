from django.db import migrations, models
from django.db.models import Q, Value
from django.db.models.functions import Coalesce

TARGET = [Coalesce(field, Value("")) for field in ("queue", "task", "group")]


def key() -> "models.BigAutoField[int, int]":
    return models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


def name(length: int = 255, blank: bool = False) -> "models.CharField[str, str]":
    return models.CharField(blank=blank, db_collation="C", max_length=length)


def optional_name(column: str | None = None) -> "models.CharField[str | None, str | None]":
    return models.CharField(
        blank=True, db_collation="C", db_column=column, max_length=255, null=True
    )


class Migration(migrations.Migration):
    dependencies = [("queues", "0011_task_counts")]

    operations = [
        migrations.AddField("queue", "breaker", models.PositiveIntegerField(blank=True, null=True)),
        migrations.AddField(
            "queue", "breaker_cool_down_seconds", models.PositiveIntegerField(blank=True, null=True)
        ),
        migrations.AddField("queue", "on_trial", models.BooleanField(db_default=False)),
        migrations.AddConstraint(
            "queue",
            models.CheckConstraint(
                name="deck_queue_breaker",
                condition=Q(breaker__isnull=True, breaker_cool_down_seconds__isnull=True)
                | Q(
                    breaker__isnull=False,
                    breaker_cool_down_seconds__isnull=False,
                    breaker__gte=1,
                    breaker_cool_down_seconds__gte=1,
                ),
            ),
        ),
        migrations.AddIndex(
            "pause",
            models.Index(
                "namespace",
                Coalesce("queue", "task", "group"),
                "paused_at",
                name="deck_pause_of_breaker",
                condition=Q(key="breaker"),
            ),
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                ("id", key()),
                ("namespace", name(128)),
                ("queue", optional_name()),
                ("task", optional_name()),
                ("group", optional_name("group_name")),
                ("since", models.DateTimeField()),
                ("pause_seconds", models.PositiveIntegerField()),
                ("breaker_of", optional_name()),
            ],
            options={
                "db_table": "deck_trial",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint("namespace", *TARGET, name="deck_trial_target")
                ],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", key()),
                ("namespace", name(128)),
                ("queue", name()),
                ("task", optional_name()),
                ("trial", models.BigIntegerField(null=True)),
                ("job", name(64)),
                ("began_at", models.DateTimeField()),
                ("error_type", optional_name()),
            ],
            options={
                "db_table": "deck_attempt",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        name="deck_attempt_in_run",
                        fields=["namespace", "queue", "task"],
                        condition=Q(trial=None),
                    ),
                    models.Index(
                        name="deck_attempt_on_trial",
                        fields=["trial"],
                        condition=Q(trial__isnull=False),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Trip",
            fields=[
                ("id", key()),
                ("namespace", name(128)),
                ("queue", optional_name()),
                ("task", optional_name()),
                ("group", optional_name("group_name")),
                ("failed_in", name()),
                ("failing_since", models.DateTimeField()),
                ("at", models.DateTimeField()),
                ("error_type", name(blank=True)),
                ("over_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "deck_trip",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint("namespace", *TARGET, name="deck_trip_target")
                ],
            },
        ),
    ]
