from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from queues.models.fields import name_field

VALID_RATE = Q(rate_limit__isnull=True, rate_period_seconds__isnull=True) | Q(
    rate_limit__isnull=False,
    rate_period_seconds__isnull=False,
    rate_limit__gte=1,
    rate_period_seconds__in=[1, 60, 3600],
)


class Namespace(models.Model):
    """Other tables name their namespace without a foreign key, which would lock this row."""

    name = name_field(128, primary_key=True)
    description = models.TextField(blank=True)
    retention_days = models.PositiveSmallIntegerField(default=7)
    created_at = models.DateTimeField(db_default=Now())
    updated_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "deck_namespace"
        default_permissions = ()
        constraints = [
            models.CheckConstraint(
                name="deck_namespace_retention", condition=Q(retention_days__range=(1, 365))
            )
        ]

    def __str__(self) -> str:
        return self.name


class Queue(models.Model):
    """A queue's limits and active flag. A missing row, like a null limit, means the default.

    Each limit is declared in `queues.limits`.
    """

    namespace = name_field(128)
    name = name_field()
    active = models.BooleanField(default=True, db_default=True)
    deactivated_at = models.DateTimeField(null=True, blank=True)
    deactivated_by = models.JSONField(null=True, blank=True)
    deactivation_reason = models.TextField(blank=True)
    max_workers = models.PositiveIntegerField(null=True, blank=True)
    zombie_timeout_seconds = models.PositiveIntegerField(null=True, blank=True)
    max_attempts = models.PositiveIntegerField(null=True, blank=True)
    rate_limit = models.PositiveIntegerField(null=True, blank=True)
    rate_period_seconds = models.PositiveIntegerField(null=True, blank=True)
    breaker = models.PositiveIntegerField(null=True, blank=True)  # Jobs that fail in a row.
    breaker_cool_down_seconds = models.PositiveIntegerField(null=True, blank=True)
    # It has a `Trial`. That is repeated here, where the claim reads its cap.
    on_trial = models.BooleanField(db_default=False)
    # The rate limit's whole state: the claim leases nothing before this.
    next_start_at = models.DateTimeField(null=True, blank=True)
    # Rises with each change to the cap or the rate. Gates confirm it.
    limits_version = models.IntegerField(db_default=0)
    # Engines whose gates have served it. They outlast their workers, so that a queue whose gates
    # have all left is never called drained.
    gated_engines = models.JSONField(default=list, db_default=[], blank=True)
    # An engine was taken off that list, so the name has been used even if the list is empty.
    forgot_engine = models.BooleanField(db_default=False)
    # When the sweep last found it in use, roughly.
    used_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "Queues"
        default_permissions = ()
        permissions = [
            ("view", "Can see Deck's pages and queue state"),
            ("inspect", "Can see payloads, results, tracebacks and the audit"),
            ("control", "Can pause, resume, set limits and repair jobs"),
            ("purge", "Can purge jobs"),
            ("manage", "Can manage Deck's users, tokens and namespaces"),
        ]
        constraints = [
            models.UniqueConstraint(name="deck_queue_name", fields=["namespace", "name"]),
            models.CheckConstraint(name="deck_queue_named", condition=~Q(name="")),
            models.CheckConstraint(
                name="deck_queue_cap_is_no_pause", condition=Q(max_workers__gte=1)
            ),
            models.CheckConstraint(
                name="deck_queue_zombie_timeout", condition=Q(zombie_timeout_seconds__gte=5)
            ),
            models.CheckConstraint(name="deck_queue_attempts", condition=Q(max_attempts__gte=1)),
            models.CheckConstraint(name="deck_queue_rate", condition=VALID_RATE),
            models.CheckConstraint(
                name="deck_queue_breaker",
                condition=Q(breaker__isnull=True, breaker_cool_down_seconds__isnull=True)
                | Q(
                    breaker__isnull=False,
                    breaker_cool_down_seconds__isnull=False,
                    breaker__gte=1,
                    breaker_cool_down_seconds__gte=1,
                ),
            ),
            models.CheckConstraint(
                name="deck_queue_inactive_says_when",
                condition=Q(active=True) | Q(deactivated_at__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
