"""Adding people, and what follows from a new password."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from django.db.models import Q

from deck.site import throttle
from deck.site.sign_on.identities import uses_sign_on
from deck.startup import setup_lock
from queues.access import Principal, Role, local_principal
from queues.audit import Action
from queues.controls.access import grant, record_about

FIRST_ADMIN = "admin"


def new_user(name: str) -> User:
    """Checked but not saved, so that a bad name is refused before a password is asked for."""
    user = User(username=User.normalize_username(name.strip()))
    user.full_clean(exclude=["password"])
    return user


def save_new_user(user: User, password: str, role: Role, namespaces: Iterable[str] = ()) -> None:
    validate_password(password, user)
    user.set_password(password)
    with transaction.atomic():
        user.save()
        grant(local_principal(), user, role, namespaces)


def why_no_password(setter: Any, user: Any = None) -> str:
    """Why this person may not set a password on the site, their own or that of `user`."""
    if not settings.PASSWORD_SIGN_IN:
        return "Passwords are turned off."
    if uses_sign_on(setter):  # With one, they could outlast their session and their groups.
        return "You use single sign-on, so you cannot set a password, for yourself or anyone else."
    if user is not None and uses_sign_on(user):
        return f"{user} uses single sign-on, and has no password."
    return ""


def after_new_password(principal: Principal, user: User) -> None:
    throttle.unlock(user.username)
    action = Action.SET_PASSWORD if user.has_usable_password() else Action.DISABLE_PASSWORD
    record_about(principal, action, user)


def create_first_admin(password: str) -> str | None:
    """The new admin's name, or None if the site has had one already, or takes no passwords."""
    if not settings.PASSWORD_SIGN_IN:
        return None
    known = Q(username=FIRST_ADMIN) | Q(groups__name=Role.ADMIN.group) | Q(is_superuser=True)
    with setup_lock():
        if User.objects.filter(known).exists():
            return None
        save_new_user(new_user(FIRST_ADMIN), password, Role.ADMIN)
    return FIRST_ADMIN
