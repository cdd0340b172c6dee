"""The one answer to "may they?"."""

from queues.access.principals import (
    SYSTEM,
    Entrance,
    Principal,
    local_principal,
    principal_for_user,
    principal_of,
)
from queues.access.roles import Permission, Role
from queues.access.tokens import principal_for_token

__all__ = [
    "SYSTEM",
    "Entrance",
    "Permission",
    "Principal",
    "Role",
    "local_principal",
    "principal_for_token",
    "principal_for_user",
    "principal_of",
]
