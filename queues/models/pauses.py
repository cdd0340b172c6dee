from django.db import models
from django.db.models import F, Q, Value
from django.db.models.functions import Coalesce, Now

from queues import names
from queues.models.fields import name_field, optional_name_field


class Window(models.Model):
    """A maintenance window. Its occurrences are stored far ahead, as pauses."""

    namespace = name_field(128)
    queue = optional_name_field()  # Null is the whole namespace.
    reason = models.TextField(blank=True)
    cron = models.CharField(max_length=255, blank=True)
    once_at = models.DateTimeField(null=True, blank=True)
    time_zone = models.CharField(max_length=64)
    # It lasts this long, or until the local clock next reads this.
    duration_seconds = models.PositiveIntegerField(null=True, blank=True)
    until = models.TimeField(null=True, blank=True)
    stored_until = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(db_default=Now())
    created_by = models.JSONField()
    removed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "deck_window"
        default_permissions = ()
        constraints = [
            models.CheckConstraint(
                name="deck_window_once_or_cron",
                condition=Q(cron="", once_at__isnull=False)
                | (~Q(cron="") & Q(once_at__isnull=True)),
            ),
            models.CheckConstraint(
                name="deck_window_duration_or_until",
                condition=Q(duration_seconds__isnull=False, until__isnull=True)
                | Q(duration_seconds__isnull=True, until__isnull=False),
            ),
        ]


class Pause(models.Model):
    """Whether a pause is live is decided by `deck_holds` in SQL, never from these fields."""

    namespace = name_field(128)
    # At most one of these three is set. With none, it is on the whole namespace.
    queue = optional_name_field()
    task = optional_name_field()
    group = optional_name_field(db_column="group_name")
    key = name_field(64)
    reason = models.TextField(blank=True)
    paused_at = models.DateTimeField()
    paused_by = models.JSONField()
    deadline = models.DateTimeField(null=True, blank=True)
    duration_seconds = models.PositiveIntegerField(null=True, blank=True)
    moved_by = models.JSONField(null=True, blank=True)
    moved_reason = models.TextField(blank=True, db_default="")  # If that was somebody else.
    resumed_at = models.DateTimeField(null=True, blank=True)
    resumed_by = models.JSONField(null=True, blank=True)
    window = models.ForeignKey(Window, models.CASCADE, null=True, blank=True)
    # A window opens without a lock, so an earlier claim may still commit. The sweep passes
    # through the lock and sets this; until then the queue is not called drained.
    settled = models.BooleanField(default=True)
    reminded_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "dw_task_queue_pauses"
        default_permissions = ()
        indexes = [
            models.Index(
                "namespace",
                Coalesce("queue", Value("")),
                "paused_at",
                name="deck_pause_unended",
                condition=Q(resumed_at__isnull=True),
            ),
            models.Index(
                name="deck_pause_begun", fields=["paused_at"], condition=Q(resumed_at__isnull=True)
            ),
            models.Index(
                name="deck_pause_of_window",
                fields=["window", "deadline"],
                condition=Q(resumed_at__isnull=True, window__isnull=False),
            ),
            models.Index(
                name="deck_pause_narrow",
                fields=["namespace"],
                condition=Q(resumed_at__isnull=True) & ~Q(task=None, group=None),
            ),
            models.Index(
                "namespace",
                Coalesce("queue", "task", "group"),
                "paused_at",
                name="deck_pause_of_breaker",
                condition=Q(key=names.BREAKER_KEY),
            ),
            models.Index(name="deck_pause_history", fields=["namespace", "queue", "paused_at"]),
        ]
        constraints = [
            models.UniqueConstraint(
                "namespace",
                *(Coalesce(name, Value("")) for name in ("queue", "task", "group")),
                "key",
                name="deck_pause_one_per_key",
                condition=Q(resumed_at__isnull=True, window__isnull=True),
            ),
            models.CheckConstraint(
                name="deck_pause_one_target",
                condition=Q(task=None, group=None)
                | Q(queue=None, window=None) & (Q(task=None) | Q(group=None)),
            ),
            models.CheckConstraint(name="deck_pause_queue_named", condition=~Q(queue="")),
            models.CheckConstraint(
                name="deck_pause_deadline_follows", condition=Q(deadline__gt=F("paused_at"))
            ),
        ]

    def __str__(self) -> str:
        target = self.queue or self.task or self.group or "all queues"
        return f"{self.namespace}/{names.visible(target)} ({self.key})"
