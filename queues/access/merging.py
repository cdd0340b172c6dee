"""What a person may do when several groups each give them something."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.contrib.auth.models import Permission as StoredPermission

from queues.models import GroupBinding


class Grant(NamedTuple):
    permissions: frozenset[str]
    namespaces: frozenset[str] | None  # None is every namespace.


def reach(grants: Collection[Grant]) -> frozenset[str] | None:
    """The namespaces in which the grants together give all that any of them gives. None is all.

    Each role includes those below it, so for roles these are the highest role's own namespaces.
    """
    reached = None
    for permission in {one for grant in grants for one in grant.permissions}:
        giving = [grant.namespaces for grant in grants if permission in grant.permissions]
        if None not in giving:
            named = frozenset(name for namespaces in giving for name in namespaces or ())
            reached = named if reached is None else reached & named
    return reached


def grants_of(user: Any) -> list[Grant]:
    """Those of the user's Django groups, and the permissions that are their own."""
    if user.is_superuser:
        return []
    ours = StoredPermission.objects.filter(content_type__app_label="queues").order_by()
    own = user.user_permissions.filter(pk__in=ours).values_list("codename", flat=True)
    given = list(ours.filter(group__in=user.groups.all()).values_list("group", "codename"))
    bindings = GroupBinding.objects.filter(group__in=user.groups.all())
    bound = {one.group_id: frozenset(one.namespaces) or None for one in bindings}
    through_groups = [Grant(frozenset([codename]), bound.get(group)) for group, codename in given]
    return [Grant(frozenset(own), None), *through_groups]
