from datetime import datetime

from django.db import models
from django.db.models import Q

from queues.models.fields import name_field


class Repair(models.Model):
    """One action on a fixed set of jobs: first a preview, then, once confirmed, its progress."""

    class Action(models.TextChoices):
        RETRY = "retry", "Retry"
        EDIT = "edit", "Edit and retry"
        RUN_NOW = "run_now", "Run now"
        CANCEL = "cancel", "Cancel"
        PURGE = "purge", "Purge"

    class Status(models.TextChoices):
        PREVIEW = "preview"
        RUNNING = "running"
        DONE = "done"
        STOPPED = "stopped"

    namespace = name_field(128)
    action = name_field(16)
    status = name_field(16, default=Status.PREVIEW)
    # How the jobs were chosen, in words.
    selection = models.TextField()
    # The value that their arguments were searched for. Viewers and logs see `selection`, so it is
    # kept apart, and only until the repair is confirmed.
    searched = models.TextField(blank=True, db_default="")
    # Why the preview holds fewer jobs than were asked for, if it does.
    shortfall = models.TextField(blank=True)
    # How many of the previewed jobs each queue and each state had.
    queues = models.JSONField()
    states = models.JSONField()
    engines = models.JSONField(db_default={})  # Those of each queue's previewed jobs.
    job_id = models.BigIntegerField(null=True)  # When it is about one job.
    total = models.IntegerField()
    done = models.IntegerField(default=0)
    skipped = models.IntegerField(default=0)
    # An edit's JSON, kept only until the repair ends. See `queues.repairs.arguments`.
    arguments = models.TextField(blank=True)
    reason = models.TextField(blank=True)
    expires_at = models.DateTimeField()
    confirmed_at = models.DateTimeField(null=True)
    confirmed_by = models.JSONField(null=True)  # An actor, with the entrance that they used.
    ended_at = models.DateTimeField(null=True)
    stopped_by = models.JSONField(null=True)

    class Meta:
        db_table = "deck_repair"
        default_permissions = ()
        indexes = [
            models.Index(name="deck_repair_running", fields=["id"], condition=Q(status="running"))
        ]

    @property
    def queue(self) -> str | None:
        """The queue that all of its jobs are in, if there is one."""
        return next(iter(self.queues)) if len(self.queues) == 1 else None

    @property
    def target_name(self) -> str:
        """What must be typed to confirm a purge."""
        return self.queue or self.namespace

    def is_open(self, at: datetime) -> bool:
        """It can still be confirmed."""
        return self.status == self.Status.PREVIEW and self.expires_at > at

    @property
    def handled(self) -> int:
        return self.done + self.skipped

    @property
    def untouched(self) -> int:
        return self.total - self.handled


class RepairBatch(models.Model):
    """Previewed jobs that are still to do. It is deleted in the transaction that does them."""

    repair = models.ForeignKey(Repair, models.CASCADE, related_name="batches")
    jobs = models.JSONField()  # A list of [id, attempt, state].

    class Meta:
        db_table = "deck_repair_batch"
        default_permissions = ()
