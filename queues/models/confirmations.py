from django.db import models
from django.db.models.functions import Now

from queues.models.fields import name_field


class Confirmation(models.Model):
    """A confirm step that has been carried out, so that a repeat gets the first answer."""

    key = name_field(64, primary_key=True)
    values_digest = name_field(64)  # Of what was typed, which may be a payload.
    outcome = models.JSONField(null=True)
    at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "deck_confirmation"
        default_permissions = ()
