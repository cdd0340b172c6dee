"""What keeps a queue in use, and the removal of those that nothing does."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import NamedTuple

from queues.access import SYSTEM, Principal
from queues.audit import Action
from queues.audit.several import Change, record_each
from queues.db.queries import now, rows
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.dispatch import workers
from queues.limits import DEFAULTS
from queues.models import (
    Attempt,
    BuildDrain,
    GateFailure,
    Minute,
    Queue,
    Share,
    TaskTotal,
    Trial,
    Trip,
)
from queues.sweep import counts

BATCH = 200
# A queue's `used_at` may be this much too early, so that a busy one is not written all the time.
SLACK = timedelta(hours=1)

# Whoever stores another thing under a queue's name lists it here, or below with what goes with it.
_USES = """(
    SELECT namespace, queue, CASE WHEN state IN ('scheduled', 'waiting', 'running')
        THEN 'unfinished' ELSE 'finished' END AS kind, total
    FROM deck_counts() WHERE total > 0
    UNION ALL
    SELECT namespace, served, CASE WHEN gone_at IS NULL THEN 'worker' ELSE 'left' END, 1
    FROM deck_worker, jsonb_array_elements_text(queues) served
    UNION ALL
    SELECT namespace, name, 'engine', jsonb_array_length(gated_engines) FROM "Queues"
    WHERE gated_engines <> '[]'
    UNION ALL
    SELECT namespace, queue, 'pause', 1 FROM dw_task_queue_pauses
    WHERE resumed_at IS NULL AND window_id IS NULL AND (deadline > now()) IS NOT FALSE
    UNION ALL
    SELECT namespace, queue, 'window', 1 FROM deck_window w
    WHERE removed_at IS NULL AND (cron <> '' OR EXISTS (
        SELECT FROM dw_task_queue_pauses
        WHERE window_id = w.id AND resumed_at IS NULL AND deadline > now()
    ))
    UNION ALL
    SELECT s.namespace, d.kind ->> 'queue', 'schedule', 1
    FROM deck_task_schedule s JOIN deck_declaration d ON d.id = s.declaration_id
) uses"""
GO_WITH_IT = (BuildDrain, Share, Trial, Trip, Attempt, GateFailure, Minute, TaskTotal)

USES = f"""
    SELECT queue, kind, sum(total)::bigint FROM {_USES}
    WHERE namespace = %s AND queue = ANY (%s) AND kind <> 'left' GROUP BY 1, 2 ORDER BY 1, 2
"""
# Finished jobs have a retention of their own, which would otherwise be waited for twice.
NOTE_USE = f"""
    UPDATE "Queues" SET used_at = now() WHERE id = ANY (ARRAY(
        SELECT stale.id
        FROM (SELECT DISTINCT namespace, queue FROM {_USES} WHERE kind <> 'finished') used,
        LATERAL (
            SELECT id FROM "Queues"
            WHERE namespace = used.namespace AND name = used.queue AND used_at < now() - %(slack)s
            FOR NO KEY UPDATE SKIP LOCKED
        ) stale
    ))
"""
# EXCEPT reads the uses once, whatever the planner believes about their number.
DUE = f"""
    SELECT q.namespace, q.name FROM "Queues" q JOIN deck_namespace n ON n.name = q.namespace,
        LATERAL (SELECT now() - n.retention_days * interval '1 day' AS since) kept
    WHERE (%(namespace)s::text IS NULL OR q.namespace = %(namespace)s)
        AND (%(only)s::text[] IS NULL OR q.name = ANY (%(only)s))
        AND used_at < since - %(slack)s AND NOT on_trial
        AND {" AND ".join(f"{field} IS NOT DISTINCT FROM %({field})s" for field in DEFAULTS)}
        AND NOT EXISTS (
            SELECT FROM deck_build_drain WHERE namespace = q.namespace AND queue = q.name
        )
        AND NOT EXISTS (
            SELECT FROM deck_audit_entry e WHERE e.namespace = q.namespace AND e.queue = q.name
                AND (at > since OR action IN ('set_limits', 'deactivate') AND NOT EXISTS (
                    SELECT FROM deck_audit_entry
                    WHERE namespace = e.namespace AND queue = e.queue AND at >= e.at
                        AND action = 'remove_queue'
                ))
        )
    EXCEPT SELECT namespace, queue FROM {_USES}
    WHERE %(namespace)s::text IS NULL OR namespace = %(namespace)s
    ORDER BY 1, 2 LIMIT {BATCH}
"""
# A worker that has left would keep its queues listed.
UNLIST = """
    UPDATE deck_worker SET queues = queues - %(queues)s::text[]
    WHERE namespace = %(namespace)s AND gone_at IS NOT NULL AND queues ?| %(queues)s
"""


class Use(NamedTuple):
    queue: str
    kind: str  # "unfinished" or "finished" jobs, "worker", "engine", "pause", "window", "schedule".
    total: int


def uses(namespace: str, queues: Collection[str]) -> list[Use]:
    return list(map(Use._make, rows(USES, [namespace, list(queues)])))


def remove(principal: Principal, namespace: str, queues: Sequence[str], reason: str) -> None:
    """The caller has their locks and `workers.lock_out`, and has since found them unused.

    An enqueue takes no lock. Its job and its count are left alone, and list the queue again.
    """
    counts.drop_empty(namespace, queues)
    for model in GO_WITH_IT:
        model.objects.filter(namespace=namespace, queue__in=queues).delete()
    Queue.objects.filter(namespace=namespace, name__in=queues).delete()
    rows(UNLIST, {"namespace": namespace, "queues": list(queues)})
    changes = [Change(queue, None, None) for queue in queues]
    record_each(principal, Action.REMOVE_QUEUE, namespace, now(), changes, reason=reason)


def remove_due() -> bool:
    """Those that only ever had the defaults, and that nothing has used for their retention."""
    with short_transaction():
        rows(NOTE_USE, {"slack": SLACK})
        if not (due := _due()):
            return False
    namespace = due[0][0]
    with short_transaction():
        Target(namespace).lock()
        workers.lock_out(namespace)
        if still := _due(namespace, [name for where, name in due if where == namespace]):
            reason = "Nothing used it for the namespace's retention."
            remove(SYSTEM, namespace, [name for _, name in still], reason)
    return True


def _due(namespace: str | None = None, only: list[str] | None = None) -> list[tuple[str, str]]:
    return rows(DUE, {**DEFAULTS, "slack": SLACK, "namespace": namespace, "only": only})
