"""What a namespace holds, for someone who is about to delete it or shorten its retention."""

from typing import NamedTuple

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.errors import NamespaceNotFound
from queues.models import Namespace
from queues.wording.figures import Figure

MOST_COUNTED = 100_000

CONTENTS = """
    SELECT coalesce(sum(total) FILTER (WHERE state IN ('scheduled', 'waiting', 'running')), 0),
        coalesce(sum(total) FILTER (WHERE state IN ('succeeded', 'failed', 'cancelled')), 0),
        coalesce(sum(total) FILTER (WHERE state = 'failed'), 0),
        (SELECT count(*) FROM "Queues" WHERE namespace = %(name)s),
        (SELECT count(*) FROM deck_holds(clock_timestamp()) WHERE namespace = %(name)s),
        (SELECT count(*) FROM deck_window WHERE namespace = %(name)s AND removed_at IS NULL),
        (SELECT count(*) FROM deck_task_schedule WHERE namespace = %(name)s),
        (SELECT count(*) FROM deck_worker WHERE namespace = %(name)s AND gone_at IS NULL)
    FROM deck_counts() WHERE namespace = %(name)s
"""
# Served by deck_finished_by_state, one queue and state at a time, as pruning is.
OLDER = """
    SELECT count(*) FROM (
        SELECT FROM (
            SELECT DISTINCT queue, state FROM deck_counts()
            WHERE namespace = %(name)s AND state IN ('succeeded', 'cancelled') AND total > 0
        ) kept, LATERAL (
            SELECT FROM deck_finished_job j
            WHERE j.namespace = %(name)s AND j.queue = kept.queue AND j.state = kept.state
                AND j.finished_at < now() - %(days)s * interval '1 day'
            ORDER BY j.finished_at LIMIT %(most)s
        ) old LIMIT %(most)s
    ) counted
"""


class Contents(NamedTuple):
    unfinished: int
    finished: int
    failed: int  # Of those.
    queues: int
    pauses: int  # Every kind of hold.
    windows: int
    schedules: int
    workers: int


def stored(principal: Principal, name: str) -> Namespace:
    principal.require(Permission.VIEW, name)
    if (found := Namespace.objects.filter(name=name).first()) is None:
        raise NamespaceNotFound(name)
    return found


def contents(principal: Principal, name: str) -> Contents:
    principal.require(Permission.VIEW, name)
    return Contents(*map(int, rows(CONTENTS, {"name": name})[0]))


def jobs_older_than(principal: Principal, name: str, days: int) -> Figure:
    """Those that a retention of `days` would not keep."""
    principal.require(Permission.VIEW, name)
    [(count,)] = rows(OLDER, {"name": name, "days": days, "most": MOST_COUNTED})
    return Figure(count, count < MOST_COUNTED)
