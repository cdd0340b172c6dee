"""Max workers, zombie timeout, max attempts, the rate limit and the active flag."""

from dataclasses import dataclass
from typing import Any, TypedDict

from queues import audit, conf, durations, names
from queues.access import Principal
from queues.controls import changes
from queues.controls.engines import engines_of
from queues.db.targets import Target
from queues.dispatch import wakeups
from queues.dispatch.enqueue import MOST_ATTEMPTS
from queues.errors import Invalid
from queues.models import Queue

MOST_WORKERS = 1_000_000
HIGHEST_RATE = 1_000_000
RATE_PERIODS = durations.RATE_PERIODS
RANGES = {
    "max_workers": (1, MOST_WORKERS, "Max workers"),
    "zombie_timeout_seconds": (
        conf.SHORTEST_ZOMBIE_TIMEOUT,
        conf.LONGEST_ZOMBIE_TIMEOUT,
        "The zombie timeout, in seconds,",
    ),
    "max_attempts": (1, MOST_ATTEMPTS, "Max attempts"),
    "rate_limit": (1, HIGHEST_RATE, "The rate limit"),
}


class Limits(TypedDict, total=False):
    """A missing key is left alone. None restores the default."""

    max_workers: int | None
    zombie_timeout_seconds: int | None
    max_attempts: int | None
    rate_limit: int | None
    rate_period_seconds: int | None
    active: bool | None


@dataclass(frozen=True)
class Result:
    changed: bool
    queue: Queue


def check(limits: Limits) -> None:
    values: dict[str, Any] = dict(limits)
    for field, (least, most, label) in RANGES.items():
        value = values.get(field)
        if value == 0 and field in ("max_workers", "rate_limit"):
            raise Invalid(
                field, f"{label} cannot be 0. To stop the queue use Pause; for no limit, clear it."
            )
        if value is not None and not least <= value <= most:
            raise Invalid(field, f"{label} must be from {least:,} to {most:,}.")
    if limits.get("rate_period_seconds") not in (None, *RATE_PERIODS):
        raise Invalid("rate_period_seconds", "The rate period is 1, 60 or 3600 seconds.")


def set_limits(
    principal: Principal,
    target: Target,
    limits: Limits,
    *,
    reason: str = "",
    shown: str | None = None,
) -> Result:
    """Lowering a limit lets running jobs finish. A request that changes nothing is not audited."""
    reason = names.reason(reason)
    check(limits)
    if target.queue is None:
        raise Invalid("queue", "Limits belong to one queue, not to a namespace.")

    with changes.locked(principal, target) as at:
        changes.require_as_shown(target, at, shown)
        queue = changes.queue_row(target)
        old = queue.limits()
        new = _merged(old, limits)
        after = {field: value for field, value in new.items() if value != old[field]}
        if not after:
            return Result(False, queue)
        _require_enforceable(target, after)

        stored = dict(after)
        if after.keys() & {"rate_limit", "rate_period_seconds"}:
            # The audit shows a rate whole, and the old spacing does not delay the new one.
            after |= {field: new[field] for field in ("rate_limit", "rate_period_seconds")}
            stored["next_start_at"] = None
        if "active" in after:
            off = not after["active"]
            stored["deactivated_at"] = at if off else None
            stored["deactivated_by"] = principal.actor if off else None
            stored["deactivation_reason"] = reason if off else ""
        changes.keep_listed(target)
        Queue.objects.filter(namespace=target.namespace, name=target.queue).update(**stored)

        action = audit.Action.SET_LIMITS
        if after.keys() == {"active"}:
            action = audit.Action.ACTIVATE if after["active"] else audit.Action.DEACTIVATE
        before = {field: old[field] for field in after}
        audit.record(principal, action, target, at, before=before, after=after, reason=reason)
        wakeups.wake(target)
        return Result(True, changes.queue_row(target))


def _merged(old: dict[str, Any], limits: Limits) -> dict[str, Any]:
    new = {**old, **limits}
    new["active"] = new["active"] is not False
    if new["rate_limit"] is None:
        if limits.get("rate_period_seconds") and "rate_limit" not in limits:
            raise Invalid("rate_limit", "A rate period needs a rate limit.")
        new["rate_period_seconds"] = None
    elif new["rate_period_seconds"] is None:
        raise Invalid("rate_period_seconds", "Say whether the rate is per second, minute or hour.")
    return new


def _require_enforceable(target: Target, after: dict[str, Any]) -> None:
    field = next((field for field in RANGES if after.get(field) is not None), None)
    engines = engines_of(target) if field else []
    if field and engines and all(engine.gated for engine in engines):
        raise Invalid(
            field,
            f"{' and '.join(engine.label for engine in engines)} holds this queue's jobs, "
            "and a gate can only pause and resume. Deck could not enforce this limit.",
        )
