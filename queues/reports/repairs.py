"""Previews, and the progress of confirmed repairs."""

from queues.access import Permission, Principal
from queues.models import Repair
from queues.repairs.batches import stored_repair


def repair(principal: Principal, namespace: str, repair_id: int) -> Repair:
    principal.require(Permission.VIEW, namespace)
    return stored_repair(namespace, repair_id)


def running_repairs(principal: Principal, namespace: str) -> list[Repair]:
    principal.require(Permission.VIEW, namespace)
    running = Repair.objects.filter(namespace=namespace, status=Repair.Status.RUNNING)
    return list(running.defer("arguments").order_by("id"))
