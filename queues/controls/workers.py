from queues import names
from queues.access import Permission, Principal
from queues.dispatch import audit
from queues.dispatch.database import now, short_transaction
from queues.dispatch.targets import Target
from queues.errors import Conflict, NotFound
from queues.models import Worker


def forget_worker(principal: Principal, namespace: str, name: str, reason: str = "") -> None:
    """Stop waiting for a silent worker. Its leases still lapse on their own clock."""
    principal.require(Permission.CONTROL, namespace)
    name, reason = names.text(name, "worker", names.LONGEST_NAME), names.reason(reason)
    with short_transaction():
        present = Worker.objects.filter(namespace=namespace, name=name, gone_at=None)
        if (worker := present.select_for_update().first()) is None:
            raise NotFound(f"There is no worker named {name!r}. It may have left already.")
        at = now()
        if not worker.is_silent(at):
            raise Conflict(f"{name} is still in touch, so it cannot be forgotten.")
        present.update(gone_at=at)
        before = {
            "engine": worker.engine,
            "host": worker.host,
            "queues": worker.queues,
            "last_seen_at": audit.timestamp(worker.last_seen_at),
        }
        audit.record(
            principal,
            audit.Action.FORGET_WORKER,
            Target(namespace),
            at,
            subject=name,
            before=before,
            reason=reason,
        )
