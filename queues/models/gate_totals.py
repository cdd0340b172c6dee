from django.db import models

from queues.models.fields import name_field


class GateTotals(models.Model):
    """How far one gate's totals have been counted. It outlasts the worker's own row."""

    namespace = name_field(128)
    worker = name_field()
    counted = models.JSONField(db_default={})  # By a digest of what is counted.
    # Each report moves this on, and one that finds it far ahead is deferred.
    paced_until = models.DateTimeField()

    class Meta:
        db_table = "deck_gate_totals"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_gate_totals_key", fields=["namespace", "worker"])
        ]


class GateFailure(models.Model):
    """The failed attempts of one task with one type of error, on all of a queue's gates."""

    namespace = name_field(128)
    queue = name_field()
    kind = name_field(16)  # A digest of the next three, which may be too long to index.
    engine = name_field(16)
    task = name_field(blank=True)
    error_type = name_field(blank=True)
    failed = models.BigIntegerField()  # Attempts that were their job's last.
    retried = models.BigIntegerField()
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    # Of a recent one.
    message = models.TextField(blank=True)
    traceback = models.TextField(blank=True)

    class Meta:
        db_table = "deck_gate_failure"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                name="deck_gate_failure_key", fields=["namespace", "queue", "kind"]
            )
        ]
