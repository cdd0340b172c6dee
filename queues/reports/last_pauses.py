"""The latest default-key pause of a target that no pause holds now."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from queues import names
from queues.access import SYSTEM
from queues.access.principals import Actor
from queues.db.queries import rows

# Two branches, because "is not distinct from" could not use deck_pause_history.
LATEST = """
    SELECT target, reason, paused_at, paused_by::text, resumed_at, resumed_by::text, deadline
    FROM unnest(%(queues)s::text[]) target, LATERAL (
        SELECT * FROM (
            SELECT * FROM dw_task_queue_pauses WHERE queue = target COLLATE "C"
            UNION ALL
            SELECT * FROM dw_task_queue_pauses WHERE queue IS NULL AND target IS NULL
        ) history
        WHERE namespace = %(namespace)s AND key = %(key)s AND paused_at <= %(at)s
            AND task IS NULL AND group_name IS NULL
        ORDER BY paused_at DESC LIMIT 1
    ) latest
"""


class EndedPause(NamedTuple):
    reason: str
    paused_at: datetime
    paused_by: Actor
    resumed_at: datetime | None
    resumed_by: Actor


def last_pauses(
    namespace: str, queues: Collection[str | None], at: datetime
) -> dict[str | None, EndedPause]:
    """None stands for the whole namespace. An expiry reads the same before the sweep records it."""
    params = {"namespace": namespace, "queues": list(queues), "key": names.DEFAULT_KEY, "at": at}
    return {
        queue: EndedPause(
            reason,
            paused_at,
            json.loads(paused_by),
            resumed_at or deadline,
            json.loads(resumed_by) if resumed_by else SYSTEM.actor,
        )
        for queue, reason, paused_at, paused_by, resumed_at, resumed_by, deadline in rows(
            LATEST, params
        )
    }
