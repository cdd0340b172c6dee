"""A role and namespaces for the members of one of a host project's groups."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth import models as auth

from queues import audit, names
from queues.access import Permission, Principal, Role
from queues.access.roles import HUMAN_ROLES, PERMISSIONS
from queues.controls.access import require_human
from queues.db.queries import now
from queues.db.transactions import short_transaction
from queues.errors import Changed, Invalid
from queues.models import GroupBinding

CUSTOM = "custom"  # Permissions that were picked one by one, and match no role.


def access_of_group(group: auth.Group) -> dict[str, Any]:
    ours = group.permissions.filter(content_type__app_label="queues")
    given = set(ours.values_list("codename", flat=True))
    roles = (role.value for role in HUMAN_ROLES if PERMISSIONS[role] == given)
    binding = GroupBinding.objects.filter(group=group).first()
    return {
        "role": next(roles, CUSTOM) if given else None,
        "namespaces": binding.namespaces if binding else [],
    }


def grant_group(
    principal: Principal,
    group: auth.Group,
    role: Role | None,
    namespaces: Iterable[str] = (),
    *,
    shown: dict[str, Any] | None = None,
) -> None:
    """Replace the group's role and binding. No namespaces means all; no role, no access.

    `shown` is the `access_of_group` that the decision rested on, and must still hold.
    """
    principal.require(Permission.MANAGE, None)
    require_human(role)
    if group.name in (one.group for one in HUMAN_ROLES):
        raise Invalid("group", f"{group.name} is a role. Choose one of your project's own groups.")
    bound = sorted(set(map(names.namespace, namespaces))) if role else []
    with short_transaction():
        auth.Group.objects.select_for_update().get(pk=group.pk)
        before = access_of_group(group)
        after = {"role": role.value if role else None, "namespaces": bound}
        if before != after and shown is not None and shown != before:
            raise Changed
        if role:
            GroupBinding.objects.update_or_create(group=group, defaults={"namespaces": bound})
        else:
            GroupBinding.objects.filter(group=group).delete()
        if before == after:
            return
        ours = auth.Permission.objects.filter(content_type__app_label="queues")
        wanted = PERMISSIONS[role] if role else ()
        group.permissions.remove(*ours.exclude(codename__in=wanted))
        group.permissions.add(*ours.filter(codename__in=wanted))
        action = audit.Action.GRANT_GROUP
        audit.record(principal, action, None, now(), subject=group.name, before=before, after=after)
