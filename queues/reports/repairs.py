"""Previews, and the progress of confirmed repairs."""

from queues.access import Permission, Principal
from queues.errors import NotFound
from queues.models import Repair


def stored_repair(namespace: str, repair_id: int, *, lock: bool = False) -> Repair:
    stored = Repair.objects.filter(namespace=namespace, id=repair_id)
    if (found := (stored.select_for_update() if lock else stored).first()) is None:
        raise NotFound("There is no such repair. Old repairs and expired previews are removed.")
    return found


def repair(principal: Principal, namespace: str, repair_id: int) -> Repair:
    principal.require(Permission.VIEW, namespace)
    return stored_repair(namespace, repair_id)


def running_repairs(principal: Principal, namespace: str) -> list[Repair]:
    principal.require(Permission.VIEW, namespace)
    running = Repair.objects.filter(namespace=namespace, status=Repair.Status.RUNNING)
    return list(running.defer("arguments").order_by("id"))
