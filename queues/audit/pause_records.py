"""Writes down what the clock has already done to pauses. No hold waits for this."""

from datetime import datetime
from typing import Any

from django.db.models import Q

from queues.access import SYSTEM, Principal
from queues.audit import entries
from queues.db.queries import now, rows, to_json
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.models import Pause

MOST_TARGETS = 100

# Raw, because claims wait while a control runs, and the ORM would double the time of each.
BEGUN = """
    SELECT * FROM dw_task_queue_pauses
    WHERE namespace = %s AND coalesce(queue, '') = %s AND resumed_at IS NULL
        AND (window_id IS NULL OR paused_at <= %s)
    ORDER BY paused_at
"""
END = "UPDATE dw_task_queue_pauses SET resumed_at = %s, resumed_by = %s WHERE id = %s"


def describe(pause: Pause) -> dict[str, Any]:
    """A pause as the audit keeps it."""
    return {
        "key": pause.key,
        "reason": pause.reason,
        "paused_at": entries.timestamp(pause.paused_at),
        "paused_by": pause.paused_by["label"],
        "deadline": entries.timestamp(pause.deadline),
        "duration_seconds": pause.duration_seconds,
    }


def end(pause: Pause, principal: Principal, at: datetime) -> None:
    pause.resumed_at, pause.resumed_by = at, principal.actor
    rows(END, [at, to_json(principal.actor), pause.pk])


def catch_up(target: Target, at: datetime) -> list[Pause]:
    """Record the target's opened windows and expired pauses; return those that are left.

    The caller holds the target's lock, so each is recorded once.
    """
    left = []
    for pause in Pause.objects.raw(BEGUN, [target.namespace, target.queue or "", at]):
        if not pause.settled:
            pause.settled = True
            pause.save(update_fields=["settled"])
            entries.record(
                SYSTEM,
                entries.Action.PAUSE,
                target,
                pause.paused_at,
                subject=pause.key,
                after=describe(pause),
                reason=pause.reason,
            )
        if pause.deadline is None or pause.deadline > at:
            left.append(pause)
            continue
        end(pause, SYSTEM, pause.deadline)
        entries.record(
            SYSTEM,
            entries.Action.EXPIRE,
            target,
            pause.deadline,
            subject=pause.key,
            before=describe(pause),
        )
    return left


def catch_up_all() -> bool:
    at = now()
    behind = Pause.objects.filter(
        Q(deadline__lte=at) | Q(settled=False), resumed_at=None, paused_at__lte=at
    )
    targets = list(behind.values_list("namespace", "queue").distinct()[:MOST_TARGETS])
    for namespace, queue in targets:
        target = Target(namespace, queue)
        with short_transaction():
            catch_up(target, target.lock())
    return len(targets) == MOST_TARGETS
