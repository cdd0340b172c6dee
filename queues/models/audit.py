from django.db import models

from queues.models.fields import name_field, optional_name_field


class AuditEntry(models.Model):
    """Append-only, by trigger. It holds names and no foreign keys, so it outlives its subjects."""

    at = models.DateTimeField()
    actor = models.CharField(max_length=255)
    actor_type = name_field(32)
    actor_id = name_field()
    entrance = name_field(16)
    action = name_field(32)
    namespace = name_field(128, blank=True)  # Empty for changes to users and tokens.
    queue = optional_name_field()
    task = optional_name_field()
    group = optional_name_field(db_column="group_name")
    # What was acted on within that: a pause's key, a build, a worker, a user, a token.
    subject = models.CharField(max_length=255, blank=True)
    before = models.JSONField(null=True, blank=True)
    after = models.JSONField(null=True, blank=True)
    reason = models.TextField(blank=True)

    class Meta:
        db_table = "deck_audit_entry"
        default_permissions = ()
        verbose_name_plural = "audit entries"
        indexes = [
            models.Index(name="deck_audit_by_time", fields=["at", "id"]),
            models.Index(name="deck_audit_by_namespace", fields=["namespace", "at", "id"]),
            models.Index(name="deck_audit_by_queue", fields=["namespace", "queue", "at", "id"]),
            models.Index(name="deck_audit_by_actor", fields=["actor", "at", "id"]),
        ]

    def __str__(self) -> str:
        return f"{self.action} by {self.actor}"

    @property
    def plain_action(self) -> str:
        """`pause` for `task_pause` and `group_pause` too."""
        return self.action.removeprefix("task_" if self.task else "group_" if self.group else "")


class Delivery(models.Model):
    """A webhook message that is still owed, written in the transaction of its change."""

    message = models.JSONField()
    created_at = models.DateTimeField()
    due_at = models.DateTimeField()
    tries = models.IntegerField(db_default=0)
    # Since when every try has been told that the address or its credentials are wrong.
    wrong_address_since = models.DateTimeField(null=True)
    # While this lies ahead nothing else is sent: it is being sent, or the receiver asked to wait.
    sending_until = models.DateTimeField(null=True)

    class Meta:
        db_table = "deck_delivery"
        default_permissions = ()
        indexes = [models.Index(name="deck_delivery_due", fields=["due_at"])]
