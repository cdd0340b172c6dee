from django.db import models
from django.db.models import Q

from queues.models.fields import name_field


class Declaration(models.Model):
    """One version of a recurring task. Each worker lists its own in `details["declarations"]`."""

    namespace = name_field(128)
    task = name_field()
    digest = name_field(64)  # Of all but `appeared_at`.
    cron = models.CharField(max_length=255)
    time_zone = models.CharField(max_length=64)
    # What an enqueue of the task sends, so that a process without its code can add the job.
    kind = models.JSONField()
    payload = models.TextField()
    # When a worker brought it that no other had. A restart does not count.
    appeared_at = models.DateTimeField()

    class Meta:
        db_table = "deck_declaration"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_declaration_key", fields=["namespace", "digest"])
        ]

    @property
    def queue(self) -> str:
        return str(self.kind["queue"])


class TaskSchedule(models.Model):
    """A recurring task. Whoever adds one of its jobs holds this row's lock."""

    namespace = name_field(128)
    task = name_field()
    # The one in force. While no live worker has any, the last that was.
    declaration = models.ForeignKey(Declaration, models.CASCADE)
    # The first occurrence that is not yet dealt with. It stands still while it is dormant.
    next_at = models.DateTimeField()
    # When an occurrence was last dealt with. None up to then comes round again.
    advanced_at = models.DateTimeField(null=True)
    job_ids = models.JSONField(default=list)  # The latest few, oldest first.
    skipped = models.IntegerField(db_default=0)  # Occurrences since the last job was added.
    # Of the job that ended last. A copy, since a yearly task's job is pruned long before the next.
    outcome = name_field(16, blank=True)
    outcome_job_id = models.BigIntegerField(null=True)
    outcome_at = models.DateTimeField(null=True)
    off_at = models.DateTimeField(null=True)
    off_by = models.JSONField(null=True)
    off_reason = models.TextField(blank=True)

    class Meta:
        db_table = "deck_task_schedule"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_task_schedule_key", fields=["namespace", "task"]),
            models.CheckConstraint(
                name="deck_task_schedule_off_by_someone",
                condition=Q(off_at__isnull=True, off_by__isnull=True)
                | Q(off_at__isnull=False, off_by__isnull=False),
            ),
        ]
