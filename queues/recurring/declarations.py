"""What workers say about their recurring tasks, and which of them counts where they differ.

Among live workers' declarations of a task, the one that appeared last wins. So an old worker
undoes nothing during a deploy, even if it restarts, and a rollback is a new appearance.
"""

import hashlib
import json
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from queues.db.queries import rows, to_json
from queues.db.transactions import short_transaction
from queues.dispatch.enqueue import Kind
from queues.schedules.cron import Cron

# A worker that brings a declaration back within this time has only restarted.
RESTART = timedelta(minutes=1)

STORE = """
    INSERT INTO deck_declaration AS d
        (namespace, task, digest, cron, time_zone, kind, payload, appeared_at)
    VALUES (
        %(namespace)s, %(task)s, %(digest)s, %(cron)s, %(time_zone)s, %(kind)s, %(payload)s,
        clock_timestamp()
    )
    ON CONFLICT (namespace, digest) DO UPDATE SET appeared_at = CASE
        WHEN EXISTS (
            SELECT FROM deck_worker w
            WHERE w.namespace = d.namespace AND w.engine = 'django'
                AND w.details -> 'declarations' @> to_jsonb(d.id)
                AND coalesce(w.shutdown_at, w.last_seen_at) > excluded.appeared_at - %(restart)s
        ) THEN d.appeared_at ELSE excluded.appeared_at END
    RETURNING id
"""
# A worker that is shutting down takes no job, however long its last one runs.
LIVE_WORKERS = """
    deck_worker w WHERE w.engine = 'django' AND w.shutdown_at IS NULL
        AND deck_is_live(w, statement_timestamp())
"""
WINNERS = f"""
    SELECT DISTINCT ON (namespace, task) namespace, task, id FROM deck_declaration
    WHERE id IN (
        SELECT jsonb_array_elements(ids)::bigint
        FROM (SELECT DISTINCT w.details -> 'declarations' AS ids FROM {LIVE_WORKERS}) lists
    )
    ORDER BY namespace, task, appeared_at DESC, id DESC
"""
# A worker that is about to register has just moved `appeared_at`, or has a neighbour's row.
PRUNE = """
    DELETE FROM deck_declaration WHERE id = ANY (ARRAY(
        SELECT id FROM deck_declaration d
        WHERE appeared_at < now() - interval '1 day'
            AND NOT EXISTS (SELECT FROM deck_task_schedule WHERE declaration_id = d.id)
            AND NOT EXISTS (
                SELECT FROM deck_worker w
                WHERE w.engine = 'django' AND w.details -> 'declarations' @> to_jsonb(d.id)
            )
        FOR UPDATE SKIP LOCKED
    ))
"""


class Declared(NamedTuple):
    cron: Cron
    kind: Kind
    payload: str


def store(
    namespace: str, declared: Iterable[Declared], failed: Collection[str] = ()
) -> dict[str, Any]:
    """Returns the `details` with which the worker must then register.

    `failed` has the tasks and modules that it could not load, whose schedules were not taken out.
    """
    details: dict[str, Any] = {"failed_to_load": sorted(failed)} if failed else {}
    if in_lock_order := sorted(declared, key=lambda one: one.kind["task"]):
        with short_transaction():
            details["declarations"] = [_store(namespace, one) for one in in_lock_order]
    return details


def _store(namespace: str, declared: Declared) -> int:
    fields = {
        "task": declared.kind["task"],
        "cron": declared.cron.expression,
        "time_zone": declared.cron.time_zone,
        "kind": json.dumps(declared.kind, sort_keys=True),
        "payload": declared.payload,
    }
    digest = hashlib.sha256(to_json(fields).encode()).hexdigest()
    params = {**fields, "namespace": namespace, "digest": digest, "restart": RESTART}
    return int(rows(STORE, params)[0][0])


def prune() -> bool:
    rows(PRUNE)
    return False
