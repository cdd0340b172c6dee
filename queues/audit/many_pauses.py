"""Ends many queues' pauses at once, under their namespace's lock."""

from collections.abc import Collection, Sequence
from datetime import datetime

from queues.access import SYSTEM, Principal
from queues.audit.entries import Action
from queues.audit.pause_records import catch_up, catch_up_all, describe
from queues.audit.several import MOST_ANNOUNCED_SINGLY, Change, record_each
from queues.db.queries import now, rows, to_array, to_json
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.dispatch import holds
from queues.models import Pause

END = (
    "UPDATE dw_task_queue_pauses SET resumed_at = %s, resumed_by = %s WHERE id = ANY (%s::bigint[])"
)
# Pauses that were set together share their deadline to the microsecond.
EXPIRED_TOGETHER = """
    SELECT namespace, key, deadline FROM dw_task_queue_pauses
    WHERE resumed_at IS NULL AND deadline <= %(at)s AND paused_at <= %(at)s
        AND queue IS NOT NULL AND window_id IS NULL
    GROUP BY 1, 2, 3 HAVING count(*) > %(few)s ORDER BY 3
"""
UNRECORDED = """
    SELECT DISTINCT queue FROM dw_task_queue_pauses
    WHERE namespace = %(namespace)s AND queue = ANY (%(queues)s) AND resumed_at IS NULL
        AND paused_at <= %(at)s AND (deadline <= %(at)s OR NOT settled)
"""


def end_all(
    pauses: Sequence[Pause], principal: Principal, action: Action, at: datetime, reason: str = ""
) -> None:
    """They are on queues of one namespace, and have one key."""
    if not pauses:
        return
    rows(END, [at, to_json(principal.actor), to_array([pause.pk for pause in pauses])])
    changes = [Change(pause.queue or "", describe(pause), None) for pause in pauses]
    namespace, key = pauses[0].namespace, pauses[0].key
    record_each(principal, action, namespace, at, changes, subject=key, reason=reason)


def catch_up_queues(namespace: str, queues: Collection[str], key: str, at: datetime) -> list[Pause]:
    """As `catch_up` for each queue, but returns only the pauses with this key."""
    for where, expired_key, deadline in _expired_together(at):
        if where == namespace:
            _expire(namespace, expired_key, deadline)
    for (queue,) in rows(UNRECORDED, {"namespace": namespace, "queues": list(queues), "at": at}):
        catch_up(Target(namespace, queue), at)
    found = holds.read([namespace], queues, at=at)[1]
    ids = to_array([hold.pause_id or 0 for hold in found if hold.queue and hold.key == key])
    live = "SELECT * FROM dw_task_queue_pauses WHERE id = ANY (%s::bigint[]) ORDER BY queue"
    return list(Pause.objects.raw(live, [ids]))


def sweep() -> bool:
    """`catch_up_all`, after ending as one the pauses that were announced as one."""
    for namespace, key, deadline in _expired_together(at := now()):
        with short_transaction():
            Target(namespace).lock()
            _expire(namespace, key, deadline)
    return catch_up_all(at)


def _expired_together(at: datetime) -> list[tuple[str, str, datetime]]:
    return rows(EXPIRED_TOGETHER, {"at": at, "few": MOST_ANNOUNCED_SINGLY})


def _expire(namespace: str, key: str, deadline: datetime) -> None:
    due = Pause.objects.filter(namespace=namespace, key=key, deadline=deadline, resumed_at=None)
    pauses = due.filter(window=None).exclude(queue=None).order_by("queue")
    end_all(list(pauses), SYSTEM, Action.EXPIRE, deadline)
