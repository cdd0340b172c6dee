"""What a person may do when several groups each give them something."""

from collections.abc import Collection
from typing import NamedTuple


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
