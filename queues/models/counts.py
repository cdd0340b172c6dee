from django.db import models

from queues.models.fields import name_field, unbounded_name_field


class Counted(models.Model):
    namespace = unbounded_name_field()
    queue = unbounded_name_field()
    engine = unbounded_name_field()
    state = unbounded_name_field()

    class Meta:
        abstract = True


class CountChange(Counted):
    """Appended by triggers in the job's own transaction, so no writer waits on a counter."""

    change = models.BigIntegerField()
    at = models.DateTimeField()
    # These jobs became scheduled because an attempt failed.
    retried = models.BooleanField(db_default=False)
    # These jobs failed while they waited, so no attempt did.
    unrun = models.BooleanField(db_default=False)
    # By task and group: see `db/sql/counts.sql`. Null if an earlier Deck's trigger wrote the row.
    parts = models.JSONField(null=True)

    class Meta:
        db_table = "deck_count_change"
        default_permissions = ()


class Count(Counted):
    """Folded changes. The true count is this total plus the changes not yet folded."""

    total = models.BigIntegerField()
    # Only ever rises, as a metric's counter must.
    entered = models.BigIntegerField()

    class Meta:
        db_table = "deck_count"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                name="deck_count_key", fields=["namespace", "queue", "engine", "state"]
            )
        ]


class Minute(models.Model):
    """One queue's minute. Unless it has gates, one with no finish and no backlog has no row."""

    namespace = name_field(128)
    queue = name_field()
    minute = models.DateTimeField()
    succeeded = models.BigIntegerField(db_default=0)
    failed = models.BigIntegerField(db_default=0)  # Failed attempts that were the last.
    retried = models.BigIntegerField(db_default=0)  # Failed attempts that were not the last.
    unrun = models.BigIntegerField(db_default=0)  # Jobs that failed while they waited.
    delivered = models.BigIntegerField(db_default=0)  # Kafka records, whose outcome is not known.
    # The largest values that the sweep sampled.
    waiting = models.BigIntegerField(db_default=0)
    oldest_wait_seconds = models.FloatField(db_default=0)
    # What the queue's gates were all reporting at some sample. Without that, a zero is unknown.
    knew_outcomes = models.BooleanField(db_default=False)
    knew_waiting = models.BooleanField(db_default=False)
    knew_wait = models.BooleanField(db_default=False)

    class Meta:
        db_table = "deck_minute"
        default_permissions = ()
        indexes = [models.Index(name="deck_minute_age", fields=["minute"])]
        constraints = [
            models.UniqueConstraint(name="deck_minute_key", fields=["namespace", "queue", "minute"])
        ]


class SampledMinute(models.Model):
    """The sweep sampled the backlogs in it, so a queue with no `Minute` had none."""

    minute = models.DateTimeField(primary_key=True)

    class Meta:
        db_table = "deck_sampled_minute"
        default_permissions = ()


class Sweep(models.Model):
    """When each step of the sweep last ran, in any process."""

    step = name_field(64, primary_key=True)
    ran_at = models.DateTimeField()
    # Its latest long wait between two runs, which may have been an outage.
    gap_began_at = models.DateTimeField(null=True)
    gap_ended_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "deck_sweep"
        default_permissions = ()
