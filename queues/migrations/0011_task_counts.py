from typing import Any

from django.db import migrations, models
from django.db.models import Value
from django.db.models.functions import Coalesce, Left

# Changes that the earlier triggers count from here on have no `parts`, so the sweep recounts their
# queues. This therefore needs no lock on the jobs.
FILL = """
    INSERT INTO deck_name_count (namespace, kind, queue, state, digest, name, error_type, total)
    SELECT namespace, kind, queue, state,
        sha256(convert_to(length(name) || ' ' || name || error_type, 'UTF8')),
        name, error_type, count(*)
    FROM (
        SELECT namespace, 'task' AS kind, queue, state, task AS name, '' AS error_type FROM deck_job
        UNION ALL
        SELECT namespace, 'group', queue, state, group_name, '' FROM deck_job
        WHERE group_name IS NOT NULL AND state IN ('waiting', 'running')
        UNION ALL
        SELECT namespace, 'task', queue, state, task, coalesce(error_type, '')
        FROM deck_finished_job WHERE state = 'failed'
    ) jobs
    GROUP BY namespace, kind, queue, state, name, error_type
"""


def key() -> tuple[str, Any]:
    options: dict[str, Any] = {"auto_created": True, "serialize": False, "verbose_name": "ID"}
    return "id", models.BigAutoField(primary_key=True, **options)


def names(*fields: str) -> list[tuple[str, Any]]:
    return [(field, models.TextField(db_collation="C")) for field in fields]


def attempts() -> list[tuple[str, Any]]:
    counts = [(field, models.BigIntegerField()) for field in ("succeeded", "failed", "timed")]
    return [*counts, ("seconds", models.FloatField())]


def table(name: str, *unique: str) -> dict[str, Any]:
    constraint = models.UniqueConstraint(name=f"{name}_key", fields=unique)
    return {"db_table": name, "default_permissions": (), "constraints": [constraint]}


class Migration(migrations.Migration):
    dependencies = [("queues", "0010_narrow_holds")]

    operations = [
        migrations.CreateModel(
            name="NameCount",
            fields=[
                key(),
                *names("namespace", "kind", "queue", "state", "name", "error_type"),
                ("digest", models.BinaryField()),
                ("total", models.BigIntegerField()),
            ],
            options=table("deck_name_count", "namespace", "kind", "queue", "state", "digest"),
        ),
        migrations.CreateModel(
            name="TaskTotal",
            fields=[
                key(),
                *names("namespace", "queue", "task"),
                *attempts(),
                ("digest", models.BinaryField()),
                ("gated", models.BooleanField()),
                ("last_at", models.DateTimeField()),
            ],
            options=table("deck_task_total", "namespace", "queue", "digest"),
        ),
        migrations.CreateModel(
            name="TaskMinute",
            fields=[
                key(),
                *attempts(),
                ("total", models.ForeignKey("queues.tasktotal", models.CASCADE, db_index=False)),
                ("minute", models.DateTimeField()),
            ],
            options=table("deck_task_minute", "total", "minute"),
        ),
        migrations.AddField("repair", "searched", models.TextField(blank=True, db_default="")),
        migrations.RunSQL([FILL], migrations.RunSQL.noop),
        migrations.AddIndex(
            "namecount",
            models.Index(
                name="deck_name_count_largest",
                fields=["namespace", "queue", "-total", "id"],
                condition=models.Q(kind="group", state="waiting"),
            ),
        ),
        migrations.AddIndex(
            "finishedjob",
            models.Index(
                *("namespace", "queue", Left("task", 100)),
                Left(Coalesce("error_type", Value(""), output_field=models.TextField()), 100),
                *("finished_at", "id"),
                name="deck_failed_by_error",
                condition=models.Q(state="failed"),
            ),
        ),
        migrations.AddField("countchange", "parts", models.JSONField(null=True)),
    ]
