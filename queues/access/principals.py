import getpass
import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypedDict

from django.contrib.auth import SESSION_KEY, get_user_model
from django.contrib.auth.backends import ModelBackend
from django.http import HttpRequest

from queues.access import merging
from queues.access.roles import PERMISSIONS, Permission, Role, roles_with
from queues.access.standing import standing
from queues.errors import Forbidden

TOKEN = "auth:token"  # The type of a principal.
REMOVALS_KEY = "deck_removals"  # In the session: see `queues.access.removals`.

NO_ROLE = "You have no role in Deck. An admin can give you one."
REMOVED = "Your access to Deck was removed. An admin can give it back."
RESTORED = "Your access to Deck was removed and has been given back. Sign in again to use it."
NOWHERE = (
    "Your groups and your own binding have no namespace in common. An admin can change either."
)


class Entrance(StrEnum):
    PAGE = "page"
    ADMIN = "admin"
    API = "api"
    DECKCTL = "deckctl"
    COMMAND = "command"
    SYSTEM = "system"


class Actor(TypedDict):
    """A principal as it is stored and shown."""

    type: str
    id: str
    label: str


@dataclass(frozen=True)
class Principal:
    type: str
    id: str
    label: str
    entrance: Entrance
    permissions: frozenset[Permission]
    namespaces: frozenset[str] = frozenset()  # Empty is every namespace.
    refusal: str = ""  # Why a user has no permission at all.

    @property
    def actor(self) -> Actor:
        return {"type": self.type, "id": self.id, "label": self.label}

    @property
    def role(self) -> Role | None:
        """The widest role whose permissions it all has."""
        roles = [role for role in Role if PERMISSIONS[role] <= self.permissions]
        return roles[-1] if roles else None

    def is_actor(self, actor: Actor | None) -> bool:
        return actor is not None and (actor["type"], actor["id"]) == (self.type, self.id)

    def reaches(self, namespace: str | None) -> bool:
        """None asks about all namespaces at once, which only an unbound principal reaches."""
        return not self.namespaces or namespace in self.namespaces

    def may(self, permission: Permission, namespace: str | None) -> bool:
        return permission in self.permissions and self.reaches(namespace)

    def require(self, permission: Permission, namespace: str | None) -> None:
        if not self.may(permission, namespace):
            where = "in every namespace" if namespace is None else "in this namespace"
            roles = " or ".join(roles_with(permission))
            raise Forbidden(self.refusal or f"This needs the {roles} role {where}.")


SYSTEM = Principal("system", "deck", "Deck", Entrance.SYSTEM, frozenset())


def principal_for_user(
    user: Any, entrance: Entrance = Entrance.PAGE, session: Mapping[str, Any] | None = None
) -> Principal:
    """`user` is an instance of whatever user model the project has, or anonymous.

    A `session` that began before the user's access was last removed has no permissions.
    """
    if not user.is_authenticated:
        return Principal("anonymous", "", "Anonymous", entrance, frozenset())
    permissions = frozenset(p for p in PERMISSIONS[Role.ADMIN] if user.has_perm(f"queues.{p}"))
    bound, removals, grants = standing(user)
    reached = frozenset(bound) or None
    if not getattr(user, "is_superuser", False):
        permissions -= _taken_away(user, permissions.difference(*(g.permissions for g in grants)))
        through_groups = merging.reach(grants)
        if through_groups is not None:
            reached = through_groups & (reached or through_groups)
    refusal = ""
    if not permissions:
        refusal = REMOVED if removals else NO_ROLE
    elif reached is not None and not reached:
        permissions, refusal = frozenset(), NOWHERE
    # A project may identify its users without a session, and then has none to end.
    elif session and SESSION_KEY in session and session.get(REMOVALS_KEY, 0) < removals:
        permissions, refusal = frozenset(), RESTORED
    label = str(user.get_username())[:255]
    return Principal(
        "auth:user", str(user.pk), label, entrance, permissions, reached or frozenset(), refusal
    )


def _taken_away(user: Any, unstored: frozenset[Permission]) -> set[Permission]:
    """Of the permissions that no row gives now, those that came from rows and not from a backend.

    Django read them earlier, and they must not be paired with the namespaces that were read since.
    """
    if not unstored or not hasattr(user, "user_permissions"):
        return set()
    rows = ModelBackend()  # It answers from what it has read for this instance already.
    read = rows.get_user_permissions(user) | rows.get_group_permissions(user)
    doubted = {one for one in unstored if f"queues.{one}" in read}
    now = doubted and reloaded(user.pk)
    return {one for one in doubted if not (now and now.has_perm(f"queues.{one}"))}


def reloaded(user_id: Any) -> Any:
    """The user as they are now, or None. An instance keeps the permissions that it first read."""
    return get_user_model()._default_manager.filter(pk=user_id).first()


def principal_of(request: HttpRequest, entrance: Entrance = Entrance.PAGE) -> Principal:
    """One request asks about permissions many times, so the answer stays on the request."""
    kept = vars(request)
    if "deck_principal" not in kept:
        kept["deck_principal"] = principal_for_user(request.user, session=kept.get("session"))
    principal: Principal = kept["deck_principal"]
    return replace(principal, entrance=entrance)


def local_principal() -> Principal:
    """Whoever runs a command with the database's own credentials."""
    try:
        account = getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        account = str(os.getuid())
    name = f"{account}@{socket.gethostname()}"
    return Principal("local", name, name, Entrance.COMMAND, PERMISSIONS[Role.ADMIN])
