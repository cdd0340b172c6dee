"""Ends Deck's trust in the sessions of a person whose access is removed.

The sessions themselves may be a host project's, so they are neither found nor deleted. Each keeps
the person's count of removals at sign-in, and `principal_of` compares that with today's.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

from django.contrib.auth import get_user_model, user_logged_in
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import F
from django.db.models.signals import m2m_changed, post_save
from django.http import HttpRequest

from queues.access.principals import REMOVALS_KEY, principal_for_user, reloaded
from queues.access.roles import HUMAN_ROLES
from queues.models import Person

ROLE_GROUPS = [role.group for role in HUMAN_ROLES]


def connect() -> None:
    user_logged_in.connect(_signed_in)
    post_save.connect(_user_saved, get_user_model())
    if groups := getattr(get_user_model(), "groups", None):  # A system check reports its absence.
        m2m_changed.connect(_groups_changed, groups.through)


def note_if_removed(user_id: Any) -> None:
    """Call it after taking a role away."""
    if (user := reloaded(user_id)) and not principal_for_user(user).permissions:
        Person.objects.get_or_create(user_id=user_id)
        Person.objects.filter(user_id=user_id).update(removals=F("removals") + 1)


def _signed_in(user: Any, request: HttpRequest | None = None, **kwargs: Any) -> None:
    if (session := getattr(request, "session", None)) is None:
        return
    removals = Person.objects.filter(user_id=user.pk).values_list("removals", flat=True).first()
    if removals and removals != session.get(REMOVALS_KEY):
        session.cycle_key()  # Django keeps the key of someone who was signed in already.
        session[REMOVALS_KEY] = removals


def _user_saved(instance: Any, created: bool, using: str, **kwargs: Any) -> None:
    """An inactive user has no permissions, and may be made active again."""
    if created or getattr(instance, "is_active", True):
        return
    if instance.is_superuser or instance.groups.filter(name__in=ROLE_GROUPS).exists():
        transaction.on_commit(partial(note_if_removed, instance.pk), using)


def _groups_changed(
    instance: Any, action: str, reverse: bool, pk_set: Collection[Any], using: str, **kwargs: Any
) -> None:
    """Not `clear()`: single sign-on often clears and refills the groups just after a sign-in."""
    if action != "post_remove":
        return
    group_ids, user_ids = ([instance.pk], pk_set) if reverse else (pk_set, [instance.pk])
    if Group.objects.filter(pk__in=group_ids, name__in=ROLE_GROUPS).exists():
        for user_id in user_ids:
            # By then a move to another role has been completed.
            transaction.on_commit(partial(note_if_removed, user_id), using)
