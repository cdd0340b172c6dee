from django.db import models

from queues.models.fields import unbounded_name_field


class NameCount(models.Model):
    """A `Count` for one task or group. It has no row at zero, so there are never more than jobs."""

    namespace = unbounded_name_field()
    kind = unbounded_name_field()  # "task" or "group".
    queue = unbounded_name_field()
    state = unbounded_name_field()
    digest = models.BinaryField()  # Of the next two.
    name = unbounded_name_field()
    error_type = unbounded_name_field()  # Empty unless the jobs failed.
    total = models.BigIntegerField()

    class Meta:
        db_table = "deck_name_count"
        default_permissions = ()
        indexes = [
            models.Index(
                name="deck_name_count_largest",
                fields=["namespace", "queue", "-total", "id"],
                condition=models.Q(kind="group", state="waiting"),
            )
        ]
        constraints = [
            models.UniqueConstraint(
                name="deck_name_count_key", fields=["namespace", "kind", "queue", "state", "digest"]
            )
        ]


class Attempts(models.Model):
    succeeded = models.BigIntegerField()
    failed = models.BigIntegerField()
    # How many of those have a run time, which gates do not report, and its sum.
    timed = models.BigIntegerField()
    seconds = models.FloatField()

    class Meta:
        abstract = True


class TaskTotal(Attempts):
    """One task's attempts in one queue. They only ever rise, as a metric's counter must."""

    namespace = unbounded_name_field()
    queue = unbounded_name_field()
    digest = models.BinaryField()  # Of the task.
    task = unbounded_name_field()
    gated = models.BooleanField()  # A gate has reported some.
    last_at = models.DateTimeField()

    class Meta:
        db_table = "deck_task_total"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                name="deck_task_total_key", fields=["namespace", "queue", "digest"]
            )
        ]


class TaskMinute(Attempts):
    total = models.ForeignKey(TaskTotal, models.CASCADE, db_index=False)
    minute = models.DateTimeField()

    class Meta:
        db_table = "deck_task_minute"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_task_minute_key", fields=["total", "minute"])
        ]
