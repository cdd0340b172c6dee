"""What surrounds every change to a queue or a namespace."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.db.targets import Target, create_rows, namespace_exists
from queues.db.transactions import short_transaction
from queues.errors import NamespaceNotFound
from queues.limits import DEFAULTS, FIELDS, LimitValues
from queues.models import Queue

LISTED = 'SELECT 1 FROM "Queues" WHERE namespace = %s AND name = %s'


@contextmanager
def locked(
    principal: Principal, target: Target, permission: Permission = Permission.CONTROL
) -> Iterator[datetime]:
    """A transaction that no claim on the target overlaps. Yields the time after locking."""
    principal.require(permission, target.namespace)
    with short_transaction():
        at = target.lock()
        if not namespace_exists(target.namespace):
            raise NamespaceNotFound(target.namespace)
        yield at


def limits_of(target: Target) -> LimitValues:
    """The target's stored limits, or the defaults."""
    stored = Queue.objects.filter(namespace=target.namespace, name=target.queue)
    return LimitValues(**(stored.values(*FIELDS).first() or DEFAULTS))


def keep_listed(target: Target) -> None:
    if target.queue is not None and not rows(LISTED, [target.namespace, target.queue]):
        create_rows(target.namespace, [target.queue])
