from datetime import datetime

from django.db import models
from django.db.models.functions import Now

from queues.models.fields import name_field


class Worker(models.Model):
    namespace = name_field(128)
    name = name_field()
    engine = name_field(16)
    host = models.CharField(max_length=255, blank=True)
    build = name_field(blank=True)  # Empty is an unversioned worker.
    queues = models.JSONField()  # A list of names.
    # A Django worker's tasks, as an object's keys, which PostgreSQL searches by bisection.
    tasks = models.JSONField(null=True)
    slots = models.IntegerField(null=True)
    # What only its engine cares about: an HTTP worker's task types, a gate's latest report.
    details = models.JSONField(default=dict)
    first_seen_at = models.DateTimeField(db_default=Now())
    last_seen_at = models.DateTimeField()
    silent_after_seconds = models.IntegerField()
    # When it announced that it is shutting down.
    shutdown_at = models.DateTimeField(null=True)
    # A job ignored a stop, so it claims no more, and is killed once its other jobs have finished.
    retiring_since = models.DateTimeField(null=True)
    # It said goodbye, or an operator forgot it.
    gone_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "deck_worker"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_worker_name", fields=["namespace", "name"])
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def broken(self) -> str:
        """What a gate says is wrong with its own code, as `ErrorType: message`. Else empty."""
        return str(self.details.get("broken", ""))

    def is_silent(self, at: datetime) -> bool:
        return (at - self.last_seen_at).total_seconds() > self.silent_after_seconds


class BuildDrain(models.Model):
    """While this row exists, the claim refuses that build's workers."""

    namespace = name_field(128)
    queue = name_field()
    build = name_field(blank=True)
    started_at = models.DateTimeField()
    started_by = models.JSONField()

    class Meta:
        db_table = "deck_build_drain"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                name="deck_build_drain_key", fields=["namespace", "queue", "build"]
            )
        ]
