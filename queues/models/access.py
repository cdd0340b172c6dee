from datetime import datetime

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from queues.models.fields import name_field


class Token(models.Model):
    name = name_field(100)
    digest = name_field(64)
    role = name_field(16)
    namespaces = models.JSONField(default=list, blank=True)  # Empty is every namespace.
    created_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "deck_token"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_token_digest", fields=["digest"]),
            models.UniqueConstraint(
                name="deck_token_name", fields=["name"], condition=Q(revoked_at__isnull=True)
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def state(self, at: datetime) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= at else "live"


class Binding(models.Model):
    """Confines a user to the namespaces listed. A user with no binding reaches them all.

    It outlives its namespace, so deleting one never widens anybody's access.
    """

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    namespace = name_field(128)

    class Meta:
        db_table = "deck_binding"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_binding_key", fields=["user", "namespace"])
        ]

    def __str__(self) -> str:
        return self.namespace


class GroupBinding(models.Model):
    """Confines what a group's permissions give to the namespaces listed. It outlives them too."""

    group = models.OneToOneField("auth.Group", models.CASCADE, primary_key=True, related_name="+")
    namespaces = models.JSONField(default=list, blank=True)  # Empty is every namespace.

    class Meta:
        db_table = "deck_group_binding"
        default_permissions = ()
        verbose_name = "group role"

    def __str__(self) -> str:
        return str(self.group)


class Identity(models.Model):
    """Who a user is at the stand-alone site's OpenID Connect provider."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
    issuer = name_field(255)
    subject = name_field(255)

    class Meta:
        db_table = "deck_identity"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(name="deck_identity_key", fields=["issuer", "subject"])
        ]


class Person(models.Model):
    """What Deck remembers of a user besides their groups. A missing row means the defaults."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
    # A session keeps the count from its sign-in, and is good for Deck only while they agree.
    removals = models.IntegerField(db_default=0)
    # When their groups or permissions were cleared. Unless they are soon refilled, it is a removal.
    cleared_at = models.DateTimeField(null=True)
    # Whether it was Deck that set the user's staff flag, and so may clear it.
    made_staff = models.BooleanField(db_default=False)

    class Meta:
        db_table = "deck_person"
        default_permissions = ()
