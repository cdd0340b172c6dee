import getpass
import socket
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypedDict

from django.db import connection
from django.http import HttpRequest

from queues.access.roles import PERMISSIONS, Permission, Role, roles_with
from queues.errors import Forbidden

# Raw, because every page runs it and the ORM would treble its cost.
BOUND = "SELECT namespace FROM deck_binding WHERE user_id = %s"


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
            raise Forbidden(f"This needs the {' or '.join(roles_with(permission))} role {where}.")


SYSTEM = Principal("system", "deck", "Deck", Entrance.SYSTEM, frozenset())


def principal_for_user(user: Any, entrance: Entrance = Entrance.PAGE) -> Principal:
    """`user` is an instance of whatever user model the project has, or anonymous."""
    if not user.is_authenticated:
        return Principal("anonymous", "", "Anonymous", entrance, frozenset())
    permissions = frozenset(p for p in PERMISSIONS[Role.ADMIN] if user.has_perm(f"queues.{p}"))
    with connection.cursor() as cursor:
        cursor.execute(BOUND, [user._meta.pk.get_db_prep_value(user.pk, connection)])
        bound = frozenset(namespace for (namespace,) in cursor.fetchall())
    label = str(user.get_username())[:255]
    return Principal("auth:user", str(user.pk), label, entrance, permissions, bound)


def principal_of(request: HttpRequest, entrance: Entrance = Entrance.PAGE) -> Principal:
    """One request asks about permissions many times, so the answer stays on the request."""
    kept = vars(request)
    if "deck_principal" not in kept:
        kept["deck_principal"] = principal_for_user(request.user)
    principal: Principal = kept["deck_principal"]
    return replace(principal, entrance=entrance)


def local_principal() -> Principal:
    """Whoever runs a command with the database's own credentials."""
    name = f"{getpass.getuser()}@{socket.gethostname()}"
    return Principal("local", name, name, Entrance.COMMAND, PERMISSIONS[Role.ADMIN])
