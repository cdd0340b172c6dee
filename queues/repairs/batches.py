"""Carries out confirmed repairs, a batch to a transaction, in whichever process gets to them.

A batch's jobs change in the transaction that deletes the batch and counts it. So however a repair
is interrupted, each job is either done or untouched, and none is done twice.
"""

from datetime import timedelta

from django.db.models import Q

from queues import audit
from queues.access import SYSTEM, Entrance, Permission, Principal
from queues.access.actors import still_may
from queues.db.queries import now, rows
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.errors import Busy, NotFound
from queues.logs import Events
from queues.models import Repair
from queues.repairs import arguments, job_actions
from queues.repairs.job_actions import Seen
from queues.wording.actors import actor_name

log = Events(__name__)

# An expired preview stays for a while, so that its page can say what became of it.
KEEP_EXPIRED = timedelta(hours=1)
KEEP_ENDED = timedelta(days=7)
PRUNE_BATCH = 20
# The rest of the sweep waits for this step, so it gives way to a locked job quickly.
GIVE_WAY = "SET LOCAL lock_timeout = '500ms'"


def target_of(repair: Repair) -> Target:
    return Target(repair.namespace, repair.queue)


def permission_for(action: str) -> Permission:
    return Permission.PURGE if action == Repair.Action.PURGE else Permission.CONTROL


def do_batch(repair: Repair) -> None:
    """The caller has locked this running repair."""
    batch = repair.batches.earliest("id")
    done = len(_apply(repair, [Seen(*job) for job in batch.jobs]))
    repair.done += done
    repair.skipped += len(batch.jobs) - done
    batch.delete()
    if repair.untouched:
        repair.save(update_fields=["done", "skipped"])
    else:
        end(repair, Repair.Status.DONE)


def _apply(repair: Repair, jobs: list[Seen]) -> list[int]:
    if repair.action == Repair.Action.EDIT:
        given = repair.arguments
        rewrite = (lambda _: given) if repair.job_id else arguments.Keywords.load(given).applied_to
        return job_actions.edit(repair.namespace, jobs, rewrite)
    return {
        Repair.Action.RETRY: job_actions.retry,
        Repair.Action.RUN_NOW: job_actions.run_now,
        Repair.Action.CANCEL: job_actions.cancel,
        Repair.Action.PURGE: job_actions.purge,
    }[Repair.Action(repair.action)](repair.namespace, jobs)


def stop(principal: Principal, repair: Repair, reason: str = "") -> None:
    """The caller has locked this running repair."""
    repair.stopped_by = principal.actor
    record(principal, audit.Action.STOP_REPAIR, repair, repair.untouched, reason)
    end(repair, Repair.Status.STOPPED)


def record(
    principal: Principal, action: audit.Action, repair: Repair, count: int, reason: str = ""
) -> None:
    after = {
        "action": repair.action,
        "count": count,
        "selection": repair.selection,
        "repair": repair.pk,
    }
    audit.record(principal, action, target_of(repair), now(), after=after, reason=reason)


def end(repair: Repair, status: Repair.Status) -> None:
    """Record what was done, in the name of whoever confirmed it."""
    repair.status, repair.ended_at, repair.arguments = status, now(), ""
    repair.save()
    repair.batches.all().delete()
    by = repair.confirmed_by
    assert by is not None
    audit.record(
        Principal(by["type"], by["id"], by["label"], Entrance(by["entrance"]), frozenset()),
        audit.Action(repair.action),
        target_of(repair),
        repair.ended_at,
        subject=str(repair.job_id or ""),
        after={
            "count": repair.done,
            "skipped": repair.skipped,
            "untouched": repair.untouched,
            "selection": repair.selection,
            "repair": repair.pk,
        },
        reason=repair.reason,
    )


def advance() -> bool:
    """One batch of each running repair. Returns whether to call again at once."""
    running = Repair.objects.filter(status=Repair.Status.RUNNING)
    more = False
    for repair_id in running.order_by("id").values_list("id", flat=True):
        try:
            with short_transaction():
                rows(GIVE_WAY)
                if (
                    repair := running.filter(id=repair_id)
                    .select_for_update(skip_locked=True)
                    .first()
                ):
                    _go_on(repair)
                    more |= repair.status == Repair.Status.RUNNING
        except Busy:
            log.warning("repair_waiting_for_a_lock", repair=repair_id)
    return more


def _go_on(repair: Repair) -> None:
    by = repair.confirmed_by
    assert by is not None
    if still_may(by, permission_for(repair.action), repair.namespace):
        do_batch(repair)
    else:
        why = f"{actor_name(by)}, who confirmed it, no longer has the access that it needs."
        stop(SYSTEM, repair, why)


def prune() -> bool:
    at = now()
    old = Repair.objects.filter(
        Q(status=Repair.Status.PREVIEW, expires_at__lt=at - KEEP_EXPIRED)
        | Q(ended_at__lt=at - KEEP_ENDED)
    )
    ids = list(old.values_list("id", flat=True)[:PRUNE_BATCH])
    Repair.objects.filter(id__in=ids).delete()
    return len(ids) == PRUNE_BATCH


def stored_repair(namespace: str, repair_id: int, *, lock: bool = False) -> Repair:
    stored = Repair.objects.filter(namespace=namespace, id=repair_id)
    if (found := (stored.select_for_update() if lock else stored).first()) is None:
        raise NotFound("There is no such repair. Old repairs and expired previews are removed.")
    return found
