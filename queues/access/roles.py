from enum import StrEnum

from django.contrib.auth import models as auth


class Permission(StrEnum):
    """All but WORK are Django permissions of the `queues` app, under these codenames."""

    VIEW = "view"
    INSPECT = "inspect"
    CONTROL = "control"
    PURGE = "purge"
    MANAGE = "manage"
    WORK = "work"


class Role(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"
    WORKER = "worker"

    @property
    def group(self) -> str:
        return f"Deck {self}"


HUMAN_ROLES = (Role.VIEWER, Role.OPERATOR, Role.ADMIN)
PERMISSIONS = {
    Role.VIEWER: frozenset({Permission.VIEW}),
    Role.OPERATOR: frozenset({Permission.VIEW, Permission.INSPECT, Permission.CONTROL}),
    Role.ADMIN: frozenset(Permission) - {Permission.WORK},
    Role.WORKER: frozenset({Permission.WORK}),
}


def roles_with(permission: Permission) -> list[Role]:
    return [role for role in Role if permission in PERMISSIONS[role]]


def create_groups() -> None:
    ours = auth.Permission.objects.filter(content_type__app_label="queues")
    for role in HUMAN_ROLES:
        group, _ = auth.Group.objects.get_or_create(name=role.group)
        group.permissions.add(*ours.filter(codename__in=PERMISSIONS[role]))
