"""The one way in which a namespace other than the default comes to exist."""

from typing import Any

from queues.access import Principal
from queues.audit.entries import Action, record
from queues.db.queries import now
from queues.db.targets import Target
from queues.models import Namespace


def add_if_missing(
    principal: Principal, name: str, reason: str = "", **fields: Any
) -> Namespace | None:
    """Call it in a transaction. None if the namespace was there already."""
    namespace, created = Namespace.objects.get_or_create(name=name, defaults=fields)
    if not created:
        return None
    after = describe(namespace)
    record(principal, Action.CREATE_NAMESPACE, Target(name), now(), after=after, reason=reason)
    return namespace


def describe(namespace: Namespace) -> dict[str, Any]:
    return {"description": namespace.description, "retention_days": namespace.retention_days}
