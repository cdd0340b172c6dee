"""Writes down what the clock has already done to pauses. No hold waits for this."""

from datetime import datetime
from itertools import starmap
from typing import Any

from queues.access import SYSTEM, Principal
from queues.audit import entries
from queues.db.queries import now, rows, to_json
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.models import Pause

MOST_TARGETS = 100

# Raw, because claims wait while a control runs, and the ORM would double the time of each.
IN_FORCE_OR_EXPIRED = """
    SELECT pause.*, hold.pause_id IS NOT NULL AS in_force
    FROM dw_task_queue_pauses pause
    LEFT JOIN deck_read_holds(%(at)s, '0', ARRAY[%(namespace)s], ARRAY[%(scope)s], %(narrow)s) hold
        ON hold.pause_id = pause.id
    WHERE pause.namespace = %(namespace)s AND coalesce(pause.queue, '') = %(scope)s
        AND pause.task IS NOT DISTINCT FROM %(task)s
        AND pause.group_name IS NOT DISTINCT FROM %(group)s
        AND pause.resumed_at IS NULL AND (hold.pause_id IS NOT NULL OR pause.deadline <= %(at)s)
    ORDER BY pause.paused_at
"""
# A deadline follows its pause's start. The bound on `paused_at` is for deck_pause_begun.
UNRECORDED = """
    SELECT namespace, queue, task, group_name FROM dw_task_queue_pauses
    WHERE resumed_at IS NULL AND deadline <= %(at)s AND paused_at <= %(at)s
    UNION
    SELECT namespace, nullif(scope, ''), task, group_name FROM deck_holds(%(at)s) WHERE NOT settled
    LIMIT %(most)s
"""
END = "UPDATE dw_task_queue_pauses SET resumed_at = %s, resumed_by = %s WHERE id = %s"


def describe(pause: Pause) -> dict[str, Any]:
    """A pause as the audit keeps it."""
    return {
        "key": pause.key,
        "reason": pause.reason,
        "paused_at": entries.timestamp(pause.paused_at),
        "paused_by": pause.paused_by["label"],
        "paused_by_type": pause.paused_by["type"],
        "deadline": entries.timestamp(pause.deadline),
        "duration_seconds": pause.duration_seconds,
    }


def end(pause: Pause, principal: Principal, at: datetime) -> None:
    pause.resumed_at, pause.resumed_by = at, principal.actor
    rows(END, [at, to_json(principal.actor), pause.pk])


def catch_up(target: Target, at: datetime) -> list[Pause]:
    """Record the target's opened windows and expired pauses; return those that are left.

    The caller has the target's lock, so each is recorded once.
    """
    left = []
    pause: Any  # With the query's extra column.
    asked = {**vars(target), "scope": target.queue or "", "narrow": target.is_narrow, "at": at}
    for pause in Pause.objects.raw(IN_FORCE_OR_EXPIRED, asked):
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
        if pause.in_force:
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


def catch_up_all(at: datetime | None = None) -> bool:
    targets = rows(UNRECORDED, {"at": at or now(), "most": MOST_TARGETS})
    for target in starmap(Target, targets):
        with short_transaction():
            catch_up(target, target.lock())
    return len(targets) == MOST_TARGETS
