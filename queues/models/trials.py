from django.db import models
from django.db.models import Q, Value
from django.db.models.functions import Coalesce

from queues.models.fields import name_field, optional_name_field

_TARGET = [Coalesce(name, Value("")) for name in ("queue", "task", "group")]


class Trial(models.Model):
    """While this row exists, its queue, task or group runs one job at a time.

    Only `queues.controls.trials` writes it, and keeps `Queue.on_trial` in step.
    """

    namespace = name_field(128)
    queue = optional_name_field()
    task = optional_name_field()
    group = optional_name_field(db_column="group_name")
    since = models.DateTimeField()  # Attempts that began earlier say nothing about it.
    pause_seconds = models.PositiveIntegerField()  # For how long a failure will pause it.
    breaker_of = optional_name_field()  # The queue whose breaker began it, unless a person did.

    class Meta:
        db_table = "deck_trial"
        default_permissions = ()
        constraints = [models.UniqueConstraint("namespace", *_TARGET, name="deck_trial_target")]


class Attempt(models.Model):
    """An ended attempt that belongs to a trial, or to a run of failures.

    Rows are only added and deleted, so no report waits for another. `breaker.sql` reads them.
    """

    namespace = name_field(128)
    queue = name_field()
    task = optional_name_field()  # Null in a gated engine, whose run is the whole queue's.
    trial = models.BigIntegerField(null=True)  # No foreign key, which would lock the trial.
    job = name_field(64)
    began_at = models.DateTimeField()
    error_type = optional_name_field()  # Null for a success.

    class Meta:
        db_table = "deck_attempt"
        default_permissions = ()
        indexes = [
            models.Index(
                name="deck_attempt_in_run",
                fields=["namespace", "queue", "task"],
                condition=Q(trial=None),
            ),
            models.Index(
                name="deck_attempt_on_trial", fields=["trial"], condition=Q(trial__isnull=False)
            ),
        ]


class Trip(models.Model):
    """A target's latest trip. It outlasts the trial, so that the failed jobs can be found."""

    namespace = name_field(128)
    queue = optional_name_field()
    task = optional_name_field()
    group = optional_name_field(db_column="group_name")
    failed_in = name_field()  # A queue.
    failing_since = models.DateTimeField()
    at = models.DateTimeField()
    error_type = name_field(blank=True)
    over_at = models.DateTimeField(null=True)  # When its trial ended.

    class Meta:
        db_table = "deck_trip"
        default_permissions = ()
        constraints = [models.UniqueConstraint("namespace", *_TARGET, name="deck_trip_target")]
