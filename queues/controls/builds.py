"""A build drain refuses one build's workers on one queue. It is not a pause."""

from datetime import datetime

from queues import audit, names
from queues.access import Principal
from queues.controls import changes
from queues.controls.engines import engines_of
from queues.db.targets import Target
from queues.dispatch import wakeups
from queues.errors import Invalid
from queues.models import BuildDrain
from queues.models.engines import GATED


def drain_build(principal: Principal, target: Target, build: str, reason: str = "") -> BuildDrain:
    """An empty `build` means unversioned workers. A repeat keeps the first drain's time."""
    build, reason = names.text(build.strip(), "build", names.LONGEST_NAME), names.reason(reason)
    with changes.locked(principal, target) as at:
        if (engines := engines_of(target)) and engines <= GATED:
            raise Invalid("build", "A gate cannot drain one build. Pause the queue instead.")
        drain, created = BuildDrain.objects.get_or_create(
            namespace=target.namespace,
            queue=target.queue,
            build=build,
            defaults={"started_at": at, "started_by": principal.actor},
        )
        if created:
            changes.keep_listed(target)
            _record(principal, target, at, build, reason, draining=True)
    return drain


def resume_build(principal: Principal, target: Target, build: str, reason: str = "") -> bool:
    """Whether the build was draining."""
    build, reason = names.text(build.strip(), "build", names.LONGEST_NAME), names.reason(reason)
    with changes.locked(principal, target) as at:
        drains = BuildDrain.objects.filter(namespace=target.namespace, queue=target.queue)
        removed, _ = drains.filter(build=build).delete()
        if removed:
            _record(principal, target, at, build, reason, draining=False)
    return bool(removed)


def _record(
    principal: Principal, target: Target, at: datetime, build: str, reason: str, *, draining: bool
) -> None:
    audit.record(
        principal,
        audit.Action.DRAIN_BUILD if draining else audit.Action.RESUME_BUILD,
        target,
        at,
        subject=build,
        before={"draining": not draining},
        after={"draining": draining},
        reason=reason,
    )
    wakeups.wake(target)
