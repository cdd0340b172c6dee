from django.db import models

from queues.models.fields import name_field


class Share(models.Model):
    """One gated worker's part of one queue's limits. `queues/db/sql/shares.sql` keeps it.

    It counts against the cap for as long as it exists. The sweep deletes one that has lapsed.
    """

    namespace = name_field(128)
    queue = name_field()
    worker = name_field()
    sequence = models.BigIntegerField(db_default=-1)  # Of the last report that was answered.
    seen_at = models.DateTimeField()
    lapse_seconds = models.IntegerField()
    lapses_at = models.DateTimeField()

    # The largest share that the worker may be using, whichever answers have reached it.
    size = models.BigIntegerField(db_default=0)
    # What counts against the cap: `size`, or what it is running if that is more.
    taken = models.BigIntegerField(db_default=0)
    wanted = models.BigIntegerField(db_default=0)
    due = models.BigIntegerField(db_default=0)  # Its fair part, which others may still have.
    # The last answer. A watch ends when Deck would now answer otherwise.
    told_version = models.IntegerField(null=True)
    told_size = models.BigIntegerField(null=True)
    # The worker keeps to its share, and every share allows for what it had started without one.
    counted = models.BooleanField(db_default=False)
    keeps_to_share = models.BooleanField(db_default=False)

    starts_wanted = models.BigIntegerField(db_default=0)
    waiting_since = models.DateTimeField(null=True)  # For start times. The earliest goes first.
    # The stretch of the rate that its last start times used up.
    starts_from = models.DateTimeField(null=True)
    starts_until = models.DateTimeField(null=True)

    class Meta:
        db_table = "deck_share"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_share_key", fields=["namespace", "queue", "worker"])
        ]

    def __str__(self) -> str:
        return f"{self.worker} on {self.namespace}/{self.queue}"
