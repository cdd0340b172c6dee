from django.db import migrations, models
from django.db.models.functions import Collate

PLACE_IN_GROUP = models.Case(
    models.When(request_id__isnull=False, then=models.Value("running")),
    models.When(aside=True, aside_for__isnull=True, then=models.Value("aside")),
    models.When(aside_for__startswith="task/", then=models.F("aside_for")),
    default=models.Value("queued"),
    output_field=models.TextField(),
)


def group() -> "models.TextField[str | None, str | None]":
    return models.TextField(db_collation="C", db_column="group_name", null=True)


class Migration(migrations.Migration):
    dependencies = [("queues", "0006_gates")]

    operations = [
        migrations.AddField("job", "group", group()),
        migrations.AddField("finishedjob", "group", group()),
        migrations.AddField("job", "group_limit", models.IntegerField(null=True)),
        migrations.AddField("finishedjob", "group_limit", models.IntegerField(null=True)),
        migrations.AddField("job", "unique_key", models.UUIDField(null=True)),
        migrations.AddIndex(
            "job",
            models.Index(
                Collate(PLACE_IN_GROUP, "C"),
                *("namespace", "group", "queue", "engine"),
                *(models.F("priority").desc(), "ready_at", "id"),
                name="deck_job_group",
                condition=models.Q(group__isnull=False),
            ),
        ),
        migrations.AddConstraint(
            "job",
            models.UniqueConstraint(
                name="deck_job_unique",
                fields=["unique_key"],
                condition=models.Q(unique_key__isnull=False),
            ),
        ),
    ]
