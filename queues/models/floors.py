from django.db import models

from queues.models.fields import unbounded_name_field


class Floor(models.Model):
    """For a moment, claims need not look at a queue's jobs from before `ready_at`.

    See `db/sql/floors.sql`.
    """

    namespace = unbounded_name_field()
    queue = unbounded_name_field()
    engine = unbounded_name_field()
    priority = models.SmallIntegerField(null=True)  # Null if it only lowers another floor.
    ready_at = models.DateTimeField()
    passed = (
        models.JSONField()
    )  # The pauses that held the jobs before it. It ends with any of them.
    expires_at = models.DateTimeField()

    class Meta:
        db_table = "deck_floor"
        default_permissions = ()
        indexes = [models.Index(name="deck_floor_live", fields=["namespace", "expires_at"])]
