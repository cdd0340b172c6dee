from queues import audit, names
from queues.access import Permission, Principal
from queues.controls import changes
from queues.db.queries import now
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.errors import Conflict, NotFound
from queues.models import Engine, Queue, Worker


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


def forget_engine(principal: Principal, target: Target, engine: Engine, reason: str = "") -> None:
    """Say that this engine no longer reads the queue, so that a pause stops waiting for a gate."""
    reason = names.reason(reason)
    with changes.locked(principal, target) as at:
        stored = Queue.objects.filter(namespace=target.namespace, name=target.queue)
        queue = stored.select_for_update().first()
        if queue is None or engine not in queue.gated_engines:
            raise NotFound(f"Deck expects no {engine.label} gate on this queue.")
        present = Worker.objects.filter(namespace=target.namespace, engine=engine, gone_at=None)
        if present.filter(queues__contains=[target.queue]).exists():
            raise Conflict(f"{engine.label} still serves this queue, through a gate.")
        left = [name for name in queue.gated_engines if name != engine]
        stored.update(gated_engines=left, forgot_engine=True)
        audit.record(
            principal,
            audit.Action.FORGET_ENGINE,
            target,
            at,
            subject=engine.label,
            before={"gated_engines": queue.gated_engines},
            after={"gated_engines": left},
            reason=reason,
        )
