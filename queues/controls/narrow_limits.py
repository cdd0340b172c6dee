"""Storing an operator's limits on a task or a group. `controls.limits` is the way in."""

from datetime import datetime
from typing import Any

from queues import audit, conf
from queues.access import Principal
from queues.controls import changes
from queues.db.queries import rows
from queues.db.targets import Target
from queues.dispatch import wakeups
from queues.errors import Conflict, Invalid
from queues.limits import FIELDS, NARROW_LIMITS, RATE_LIMIT, ByField, Limit, LimitValues, fields_of
from queues.models import NarrowLimit


def store(
    principal: Principal, target: Target, wanted: ByField, reason: str
) -> tuple[LimitValues, list[Limit]]:
    """The target's limits afterwards, and those that changed."""
    declared = NARROW_LIMITS[target.kind]
    fields = fields_of(declared)
    for field in FIELDS:
        if field not in fields and wanted.get(field) is not None:
            offered = " and ".join(limit.label.lower() for limit in declared)
            raise Invalid(field, f"A {target.kind} has only {offered}.")
    for limit in declared:
        limit.check(wanted)

    with changes.locked(principal, target) as at:
        where: dict[str, Any] = {"namespace": target.namespace, target.kind: target.name}
        row = NarrowLimit.objects.filter(**where).first() or NarrowLimit(**where)
        old = {field: getattr(row, field) for field in fields}
        new = {field: value for one in declared for field, value in one.after(old, wanted).items()}
        edited = [one for one in declared if any(old[f] != new[f] for f in one.fields)]
        if edited:
            if RATE_LIMIT in edited:  # The old spacing does not delay the new rate.
                row.next_start_at = None
            _save(row, new, principal, at)
            before, after = ({f: values[f] for f in fields_of(edited)} for values in (old, new))
            action = audit.Action.SET_LIMITS
            audit.record(principal, action, target, at, before=before, after=after, reason=reason)
            if target.group:  # Jobs that were set aside under the old limit may have room now.
                rows("SELECT deck_advance_groups(%s, %s)", [target.namespace, [target.group]])
            wakeups.wake(target)
        return LimitValues(**new), edited


def _save(row: NarrowLimit, values: ByField, principal: Principal, at: datetime) -> None:
    if not any(values.values()):
        row.delete()
        return
    here = NarrowLimit.objects.filter(namespace=row.namespace)
    if row.pk is None and here.count() >= conf.MOST_NARROW:
        raise Conflict(
            f"A namespace can have limits on at most {conf.MOST_NARROW:,} tasks and groups. "
            "Clear some, or limit the queue."
        )
    for field, value in values.items():
        setattr(row, field, value)
    row.changed_at, row.changed_by = at, principal.actor
    row.save()
