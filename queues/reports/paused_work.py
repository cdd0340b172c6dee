"""A queue whose waiting jobs all belong to paused tasks or groups needs no worker."""

from collections.abc import Iterable

from queues.db.queries import rows
from queues.reports.queue_state import QueueState

# A job may be paused by both its task and its group, so the two sums are never added.
PAUSED = """
    SELECT queue, sum(total)::bigint
    FROM unnest(ARRAY['task', 'group']) kind, deck_counts_by(kind, %(namespace)s, NULL, '{waiting}')
    WHERE (kind, name) IN (
        SELECT CASE WHEN task IS NULL THEN 'group' ELSE 'task' END, coalesce(task, group_name)
        FROM deck_holds(statement_timestamp()) WHERE namespace = %(namespace)s AND scope IS NULL
    )
    GROUP BY queue, kind
"""


def add_paused_work(namespace: str, queues: Iterable[QueueState]) -> None:
    """Set `only_paused_work` on those that would otherwise be said to lack a worker."""
    asked = {q.name: q for q in queues if q.narrow_wait_seconds is not None and q.lacks_worker}
    for name, paused in rows(PAUSED, {"namespace": namespace}) if asked else ():
        if name in asked and paused >= asked[name].counts["waiting"]:
            asked[name].only_paused_work = True
