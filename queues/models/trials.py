from django.db import models

from queues.models.fields import name_field, optional_name_field


class Trial(models.Model):
    """While this row exists, its queue, task or group runs one job at a time."""

    namespace = name_field(128)
    queue = optional_name_field()
    task = optional_name_field()
    group = optional_name_field(db_column="group_name")

    class Meta:
        db_table = "deck_trial"
        default_permissions = ()
