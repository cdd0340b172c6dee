from typing import Any

from queues import audit, names
from queues.access import Permission, Principal
from queues.audit.namespaces import add_if_missing, describe
from queues.controls import changes
from queues.db.queries import rows
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.dispatch import wakeups
from queues.errors import Conflict, Invalid
from queues.models import (
    Attempt,
    BuildDrain,
    Declaration,
    Floor,
    GateFailure,
    GateTotals,
    Minute,
    Namespace,
    NarrowLimit,
    Pause,
    Queue,
    Repair,
    Share,
    TaskSchedule,
    TaskTotal,
    Trial,
    Trip,
    Window,
    Worker,
)
from queues.sweep import counts


def create_namespace(
    principal: Principal, name: str, description: str = "", retention_days: int | None = None
) -> Namespace:
    target = Target(name)
    principal.require(Permission.MANAGE, target.namespace)
    fields = checked(description, retention_days)
    with short_transaction():
        target.lock()
        if (namespace := add_if_missing(principal, target.namespace, **fields)) is None:
            raise Conflict(f"The namespace {target.namespace!r} already exists.")
    return namespace


def update_namespace(
    principal: Principal,
    name: str,
    description: str | None = None,
    retention_days: int | None = None,
) -> Namespace:
    """None leaves a field alone."""
    target, fields = Target(name), checked(description, retention_days)
    with changes.locked(principal, target, Permission.MANAGE) as at:
        stored = Namespace.objects.filter(name=target.namespace)
        before = describe(stored.get())
        if (after := before | fields) != before:
            stored.update(**fields, updated_at=at)
            action = audit.Action.UPDATE_NAMESPACE
            audit.record(principal, action, target, at, before=before, after=after)
        return stored.get()


def delete_namespace(principal: Principal, name: str) -> Namespace:
    """Remove it with its pauses, queues, workers and finished jobs. Its audit entries stay."""
    target = Target(name)
    with changes.locked(principal, target, Permission.MANAGE) as at:
        if target.namespace == names.DEFAULT_NAMESPACE:
            raise Conflict("The default namespace cannot be deleted.")
        # Before jobs are counted, so that it waits for a repair or a schedule that is adding one.
        list(Repair.objects.filter(namespace=target.namespace).order_by("id").select_for_update())
        for source in (Repair, TaskSchedule, Declaration):
            source.objects.filter(namespace=target.namespace).delete()
        if counts.has_live_jobs(target.namespace):
            raise Conflict("The namespace has unfinished jobs. Let them finish, or cancel them.")
        namespace = Namespace.objects.get(name=target.namespace)
        # First, so that it waits for any gate whose totals are being counted.
        Namespace.objects.filter(name=target.namespace).delete()
        rows("DELETE FROM deck_finished_job WHERE namespace = %s", [target.namespace])
        counts.drop_empty(target.namespace)
        kept = (Floor, GateFailure, GateTotals, Share, Minute, TaskTotal, Attempt, Trip)
        for model in (Pause, NarrowLimit, Trial, Window, BuildDrain, Queue, Worker, *kept):
            model.objects.filter(namespace=target.namespace).delete()
        before = describe(namespace)
        audit.record(principal, audit.Action.DELETE_NAMESPACE, target, at, before=before)
        wakeups.wake(target)
    return namespace


def checked(description: str | None, retention_days: int | None) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if description is not None:
        fields["description"] = names.text(description.strip(), "description", 1000)
    if retention_days is not None:
        if not 1 <= retention_days <= 365:
            raise Invalid("retention_days", "Retention must be from 1 to 365 days.")
        fields["retention_days"] = retention_days
    return fields
