"""Work that outlasts its request asks again whether whoever began it still may."""

from queues.access.principals import Actor, principal_for_user, reloaded
from queues.access.roles import Permission
from queues.access.tokens import live_token_ids


def still_may(actor: Actor, permission: Permission, namespace: str) -> bool:
    """For an actor who once had this permission. Only a user's can change, or a token's end."""
    if actor["type"] == "auth:user":
        user = reloaded(actor["id"])
        return user is not None and principal_for_user(user).may(permission, namespace)
    if actor["type"] == "auth:token":
        return bool(live_token_ids([int(actor["id"])]))
    return True
