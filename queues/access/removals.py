"""Ends Deck's trust in the sessions of a person whose access is removed.

The sessions themselves may be a host project's, so they are neither found nor deleted. Each keeps
the person's count of removals at sign-in, and `principal_of` compares that with today's.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

from django.contrib.auth import get_user_model, user_logged_in
from django.contrib.auth.models import Group, Permission
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.db.models.signals import m2m_changed, post_save, pre_delete, pre_save
from django.http import HttpRequest

from queues.access.principals import REMOVALS_KEY, principal_for_user, reloaded
from queues.access.standing import REFILL_WITHIN, standing
from queues.models import Person


def connect() -> None:
    users = get_user_model()
    user_logged_in.connect(_signed_in)
    if hasattr(users, "user_permissions"):  # A system check asks for PermissionsMixin.
        # For any sender, since a project may save its users through a proxy model.
        pre_save.connect(_before_save)
        post_save.connect(_after_save)
        pre_delete.connect(_before_change, Group)
        for relation in users.groups, users.user_permissions, Group.permissions:
            m2m_changed.connect(_before_change, relation.through)


def note_if_removed(user_id: Any, *, cleared: bool = False) -> None:
    """Call it after taking a role away. If `cleared`, it counts only after `REFILL_WITHIN`."""
    if (user := reloaded(user_id)) and not principal_for_user(user).permissions:
        Person.objects.get_or_create(user_id=user_id)
        person = Person.objects.filter(user_id=user_id)
        if cleared:
            person.update(removals=standing(user).removals, cleared_at=Now())
        else:
            person.update(removals=F("removals") + 1)


def _signed_in(user: Any, request: HttpRequest | None = None, **kwargs: Any) -> None:
    if (session := getattr(request, "session", None)) is None:
        return
    removals = standing(user).removals
    if removals and removals != session.get(REMOVALS_KEY):
        session.cycle_key()  # Django keeps the key of someone who was signed in already.
        session[REMOVALS_KEY] = removals


def _before_save(sender: Any, instance: Any, using: str, update_fields: Any, **kwargs: Any) -> None:
    """Only the stored row can tell that a superuser is ceasing to be one."""
    if not isinstance(instance, get_user_model()):
        return
    writes_flag = update_fields is None or "is_superuser" in update_fields
    if instance.pk is not None and writes_flag and not instance.is_superuser:
        stored = sender._base_manager.using(using).filter(pk=instance.pk)
        vars(instance)["deck_was_superuser"] = stored.filter(is_superuser=True).exists()


def _after_save(instance: Any, created: bool, using: str, **kwargs: Any) -> None:
    """An inactive user has no permissions, and may be made active again."""
    if not isinstance(instance, get_user_model()):
        return
    was_superuser = vars(instance).pop("deck_was_superuser", False)
    inactive = not created and not getattr(instance, "is_active", True)
    if was_superuser or (inactive and (instance.is_superuser or _permitted([instance.pk]))):
        transaction.on_commit(partial(note_if_removed, instance.pk), using)


def _before_change(instance: Any, using: str, action: str = "pre_delete", **kwargs: Any) -> None:
    """Compares who is permitted now and at the commit, when a move between roles is complete."""
    if not action.startswith("pre_"):
        return
    among = [instance.pk] if isinstance(instance, get_user_model()) else None
    before = _permitted(among)

    def compare() -> None:
        after = _permitted(among)
        for user_id in before - after:
            note_if_removed(user_id, cleared=action == "pre_clear")
        in_time = Person.objects.filter(cleared_at__gt=Now() - REFILL_WITHIN)
        in_time.filter(user_id__in=after - before).update(cleared_at=None)

    transaction.on_commit(compare, using)


def _permitted(among: Collection[Any] | None) -> set[Any]:
    """The users who were given any of Deck's permissions, directly or through a group."""
    ours = Permission.objects.filter(content_type__app_label="queues")
    users = get_user_model()._default_manager.order_by().values_list("pk", flat=True)
    if among is not None:
        users = users.filter(pk__in=among)
    directly = users.filter(user_permissions__in=ours)
    return set(directly.union(users.filter(groups__permissions__in=ours)))
