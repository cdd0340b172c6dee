from django.db import models
from django.db.models import Q

from queues.models.fields import name_field, optional_name_field
from queues.models.queues import VALID_RATE


class NarrowLimit(models.Model):
    """An operator's limits on one task or one group, across its namespace's queues.

    Only a control that has the namespace's lock changes them. With none left, the row is deleted.
    """

    namespace = name_field(128)
    task = optional_name_field()
    group = optional_name_field(db_column="group_name")
    # On a group, it replaces the limit that each job was enqueued with.
    max_workers = models.PositiveIntegerField(null=True, blank=True)
    rate_limit = models.PositiveIntegerField(null=True, blank=True)
    rate_period_seconds = models.PositiveIntegerField(null=True, blank=True)
    # The rate limit's whole state, as on a queue.
    next_start_at = models.DateTimeField(null=True, blank=True)
    changed_at = models.DateTimeField()
    changed_by = models.JSONField()

    class Meta:
        db_table = "deck_narrow_limit"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_narrow_limit_task", fields=["namespace", "task"]),
            models.UniqueConstraint(name="deck_narrow_limit_group", fields=["namespace", "group"]),
            models.CheckConstraint(
                name="deck_narrow_limit_one_target",
                condition=Q(task__isnull=False, group__isnull=True)
                | Q(task__isnull=True, group__isnull=False, rate_limit__isnull=True),
            ),
            models.CheckConstraint(
                name="deck_narrow_limit_cap_is_no_pause", condition=Q(max_workers__gte=1)
            ),
            models.CheckConstraint(name="deck_narrow_limit_rate", condition=VALID_RATE),
        ]
