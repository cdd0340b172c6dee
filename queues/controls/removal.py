"""Take an empty, unused queue off the list."""

from queues import names
from queues.access import Principal
from queues.controls import changes
from queues.controls.engines import engines_of
from queues.controls.limits import set_limits
from queues.db.targets import Target
from queues.dispatch import workers
from queues.errors import Conflict, Invalid
from queues.limits import DEFAULTS
from queues.models import Queue
from queues.sweep import unused_queues
from queues.wording.parts import counted, target_name

# What each kind of use is called, and how to end it.
REMEDIES = {
    "unfinished": ("unfinished job", "Let such jobs finish, or cancel them."),
    "finished": ("finished job", "An admin can purge such jobs."),
    "worker": ("worker", "Stop each, or forget one that is silent."),
    "engine": ("gated engine", "Deck cannot see what waits there, so forget each first."),
    "pause": ("pause", "Resume it first."),
    "window": ("maintenance window", "Remove each first."),
    "schedule": ("recurring task", "Its next job would list the queue again."),
}


def obstacles(namespace: str, queue: str) -> list[str]:
    """A sentence or two for each thing that still uses the queue."""
    return [
        f"It has {counted(use.total, REMEDIES[use.kind][0])}. {REMEDIES[use.kind][1]}"
        for use in unused_queues.uses(namespace, [queue])
    ]


def is_listed(target: Target) -> bool:
    stored = Queue.objects.filter(namespace=target.namespace, name=target.queue)
    return stored.exists() or bool(engines_of(target))


def remove_queue(principal: Principal, target: Target, reason: str = "") -> bool:
    """Its limits and charts go, and its audit entries stay. False if it was not listed."""
    reason = names.reason(reason)
    if target.queue is None:
        raise Invalid("queue", "Name the queue to remove.")
    with changes.locked(principal, target):
        workers.lock_out(target.namespace)
        if found := obstacles(target.namespace, target.queue):
            raise Conflict(" ".join([f"{target_name(target)} is still in use.", *found]))
        if not is_listed(target):
            return False
        # As a change of its own, so that the audit keeps the old values and the webhook hears.
        set_limits(principal, target, DEFAULTS, reason=reason)
        unused_queues.remove(principal, target.namespace, [target.queue], reason)
    return True


def outcome(target: Target, removed: bool) -> str:
    name = target_name(target)
    return f"Removed {name}." if removed else f"Nothing changed: there is no queue named {name}."
