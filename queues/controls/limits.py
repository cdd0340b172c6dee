"""Changing the limits of a queue, task or group, and a queue's active flag."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F

from queues import audit, names
from queues.access import Principal
from queues.controls import changes, narrow_limits, trials
from queues.controls.engines import engines_of
from queues.db.targets import Target
from queues.dispatch import gates, shares, wakeups
from queues.errors import Invalid
from queues.limits import (
    BREAKER,
    LIMITS,
    RATE_LIMIT,
    THROTTLES,
    ByField,
    Limit,
    LimitValues,
    enforced_on,
)
from queues.models import Engine, Queue
from queues.models.engines import in_words
from queues.wording.parts import target_name


@dataclass(frozen=True)
class Result:
    target: Target
    action: audit.Action | None  # None where nothing changed.
    limits: LimitValues
    edited: Sequence[Limit] = ()
    gated: Collection[Engine] = ()  # Those whose gates have yet to hear of a limit that was set.

    @property
    def changed(self) -> bool:
        return self.action is not None

    @property
    def message(self) -> str:
        match self.action:
            case None:
                return f"Nothing changed: {target_name(self.target)} was already as you asked."
            case audit.Action.ACTIVATE:
                return f"Activated {target_name(self.target)}."
            case audit.Action.DEACTIVATE:
                return f"Deactivated {target_name(self.target)}."
        values = self.limits.by_field()
        now = ", ".join(f"{one.label.lower()} to {one.in_words(values)}" for one in self.edited)
        said = f"Changed the limits of {target_name(self.target)}: {now}."
        if self.gated:
            said += f" {in_words(self.gated)} workers keep to that only once their gates confirm."
        return said


def set_limits(
    principal: Principal,
    target: Target,
    wanted: ByField,
    *,
    reason: str = "",
) -> Result:
    """Lowering a limit lets running jobs finish. A request that changes nothing is not audited."""
    reason = names.reason(reason)
    if target.is_narrow:
        values, edited = narrow_limits.store(principal, target, wanted, reason)
        return Result(target, audit.Action.SET_LIMITS if edited else None, values, edited)
    for limit in LIMITS:
        limit.check(wanted)
    if target.queue is None:
        raise Invalid("queue", "Limits belong to one queue, not to a namespace.")

    with changes.locked(principal, target) as at:
        current = changes.limits_of(target)
        old = current.by_field()
        if not (after := _changed_fields(old, wanted)):
            return Result(target, None, current)
        _require_enforced(target, after)

        stored = dict(after)
        if RATE_LIMIT.name in after:  # The old spacing does not delay the new rate.
            stored["next_start_at"] = None
        if throttled := any(limit.name in after for limit in THROTTLES):
            stored["limits_version"] = F("limits_version") + 1
        if "active" in after:
            off = not after["active"]
            stored["deactivated_at"] = at if off else None
            stored["deactivated_by"] = principal.actor if off else None
            stored["deactivation_reason"] = reason if off else ""
        changes.keep_listed(target)
        Queue.objects.filter(namespace=target.namespace, name=target.queue).update(**stored)
        if throttled:
            shares.count_running(target)

        action = audit.Action.SET_LIMITS
        if after.keys() == {"active"}:
            action = audit.Action.ACTIVATE if after["active"] else audit.Action.DEACTIVATE
        before = {field: old[field] for field in after}
        audit.record(principal, action, target, at, before=before, after=after, reason=reason)
        if BREAKER.name in after and after[BREAKER.name] is None:
            trials.end_those_of_breaker(principal, target, at)
        wakeups.wake(target)
        edited = [limit for limit in LIMITS if limit.name in after]
        reached = [limit.enforced_by for limit in THROTTLES if after.get(limit.name) is not None]
        gated = gates.engines(target) & set().union(*reached)
        return Result(target, action, changes.limits_of(target), edited, gated)


def _changed_fields(old: ByField, wanted: ByField) -> dict[str, Any]:
    """With all the fields of each limit that changes, so that the audit shows a rate whole."""
    groups = [limit.after(old, wanted) for limit in LIMITS]
    groups.append({"active": wanted.get("active", old["active"]) is not False})
    changed = [group for group in groups if not group.items() <= old.items()]
    return {field: value for group in changed for field, value in group.items()}


def _require_enforced(target: Target, after: ByField) -> None:
    if not (being_set := [limit for limit in LIMITS if after.get(limit.name) is not None]):
        return
    engines = engines_of(target)
    for limit in being_set:
        if limit not in enforced_on(engines):
            where = f"This queue's jobs are in {in_words(engines)}"
            raise Invalid(limit.name, f"{where}, where Deck could not enforce this limit.")
