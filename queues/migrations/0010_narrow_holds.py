from typing import Any

from django.db import migrations, models
from django.db.models import Q, Value
from django.db.models.functions import Coalesce

# An earlier Deck would take each of these for a pause of the whole namespace.
DROP_NARROW_PAUSES = """
    DELETE FROM dw_task_queue_pauses WHERE task IS NOT NULL OR group_name IS NOT NULL
"""


def name(**options: Any) -> "models.CharField[str | None, str | None]":
    return models.CharField(blank=True, db_collation="C", max_length=255, null=True, **options)


class Migration(migrations.Migration):
    dependencies = [("queues", "0009_recurring")]

    operations = [
        migrations.RemoveConstraint("pause", "deck_pause_one_per_key"),
        migrations.AddField("pause", "task", name()),
        migrations.AddField("pause", "group", name(db_column="group_name")),
        migrations.AddField("auditentry", "task", name()),
        migrations.AddField("auditentry", "group", name(db_column="group_name")),
        migrations.RunSQL(migrations.RunSQL.noop, DROP_NARROW_PAUSES),
        migrations.AddIndex(
            "pause",
            models.Index(
                name="deck_pause_narrow",
                fields=["namespace"],
                condition=Q(resumed_at__isnull=True) & ~Q(task=None, group=None),
            ),
        ),
        migrations.AddConstraint(
            "pause",
            models.UniqueConstraint(
                "namespace",
                *(Coalesce(field, Value("")) for field in ("queue", "task", "group")),
                "key",
                name="deck_pause_one_per_key",
                condition=Q(resumed_at__isnull=True, window__isnull=True),
            ),
        ),
        migrations.AddConstraint(
            "pause",
            models.CheckConstraint(
                name="deck_pause_one_target",
                condition=Q(task=None, group=None)
                | Q(queue=None, window=None) & (Q(task=None) | Q(group=None)),
            ),
        ),
        migrations.CreateModel(
            name="NarrowLimit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.CharField(db_collation="C", max_length=128)),
                ("task", name()),
                ("group", name(db_column="group_name")),
                ("max_workers", models.PositiveIntegerField(blank=True, null=True)),
                ("rate_limit", models.PositiveIntegerField(blank=True, null=True)),
                ("rate_period_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("next_start_at", models.DateTimeField(blank=True, null=True)),
                ("changed_at", models.DateTimeField()),
                ("changed_by", models.JSONField()),
            ],
            options={
                "db_table": "deck_narrow_limit",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        name="deck_narrow_limit_task", fields=["namespace", "task"]
                    ),
                    models.UniqueConstraint(
                        name="deck_narrow_limit_group", fields=["namespace", "group"]
                    ),
                    models.CheckConstraint(
                        name="deck_narrow_limit_one_target",
                        condition=Q(task__isnull=False, group__isnull=True)
                        | Q(task__isnull=True, group__isnull=False, rate_limit__isnull=True),
                    ),
                    models.CheckConstraint(
                        name="deck_narrow_limit_cap_is_no_pause", condition=Q(max_workers__gte=1)
                    ),
                    models.CheckConstraint(
                        name="deck_narrow_limit_rate",
                        condition=Q(rate_limit__isnull=True, rate_period_seconds__isnull=True)
                        | Q(
                            rate_limit__isnull=False,
                            rate_period_seconds__isnull=False,
                            rate_limit__gte=1,
                            rate_period_seconds__in=[1, 60, 3600],
                        ),
                    ),
                ],
            },
        ),
    ]
