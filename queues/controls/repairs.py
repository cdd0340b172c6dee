"""The second half of a repair: confirm a preview, or stop what is left of it."""

from queues import audit, names
from queues.access import Permission, Principal
from queues.db.queries import now, private_parameters
from queues.db.transactions import short_transaction
from queues.errors import Conflict, Invalid
from queues.models import FinishedJob, Repair
from queues.repairs import arguments as edits
from queues.repairs import batches
from queues.repairs.batches import permission_for, stored_repair


def confirm(
    principal: Principal,
    namespace: str,
    repair_id: int,
    *,
    reason: str = "",
    typed_name: str = "",
    arguments: str = "",
    remove: str = "",
) -> Repair:
    """Do the first batch, and leave the others to the sweep. Confirming again does nothing."""
    principal.require(Permission.CONTROL, namespace)
    reason = names.reason(reason)
    with short_transaction():
        repair = stored_repair(namespace, repair_id, lock=True)
        principal.require(permission_for(repair.action), namespace)
        if repair.status != Repair.Status.PREVIEW:
            return repair
        at = now()
        if repair.expires_at <= at:
            raise Conflict("This preview has expired, and nothing was changed. Make a new one.")
        name = repair.target_name
        if repair.action == Repair.Action.PURGE and not names.is_typed(name, typed_name):
            raise Invalid("typed_name", f"Type {names.visible(name)} to confirm.")
        if repair.action == Repair.Action.EDIT:
            repair.arguments = _checked(repair, arguments, remove)

        repair.status, repair.reason, repair.confirmed_at = Repair.Status.RUNNING, reason, at
        repair.confirmed_by = {**principal.actor, "entrance": principal.entrance}
        repair.searched = ""
        with private_parameters():
            repair.save()
        batches.do_batch(repair)
        if repair.untouched:
            batches.record(principal, audit.Action.START_REPAIR, repair, repair.total, reason)
    return repair


def stop(principal: Principal, namespace: str, repair_id: int) -> Repair:
    """Once this returns, the repair touches no further job. Any operator may stop a purge."""
    principal.require(Permission.CONTROL, namespace)
    with short_transaction():
        repair = stored_repair(namespace, repair_id, lock=True)
        if repair.status == Repair.Status.RUNNING:
            batches.stop(principal, repair)
    return repair


def _checked(repair: Repair, text: str, remove: str) -> str:
    if repair.job_id is None:
        return edits.Keywords.read(text, remove).dump()
    engine = FinishedJob.objects.filter(id=repair.job_id).values_list("engine", flat=True).first()
    if engine is None:
        raise Conflict("The job was retried or purged meanwhile, so it was not edited.")
    return edits.payload(text, engine)
