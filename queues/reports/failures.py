"""Failed jobs, grouped by queue, task and type of error.

The counters give every group exactly. They know neither times nor jobs' labels, so a filter by
those is answered by reading the newest jobs.
"""

from dataclasses import dataclass
from datetime import datetime

from queues.access import Permission, Principal
from queues.db.queries import IN_INDEX_ORDER
from queues.db.transactions import commit_at_once
from queues.errors import Invalid
from queues.repairs import matching
from queues.repairs.matching import Filter

MOST_READ = 100_000
MOST_GROUPS = 100

# Served by deck_failed_by_error. With `=` for BETWEEN, a plan could get the same order from
# deck_finished_by_state, and read all the other failures on its way.
_END = """
    SELECT finished_at, id, errors FROM deck_finished_job j
    WHERE namespace = %(namespace)s AND j.queue = largest.queue AND state = 'failed'
        AND left(j.task, 100) = left(largest.name, 100)
        AND left(coalesce(j.error_type, ''), 100)
            BETWEEN left(largest.error_type, 100) AND left(largest.error_type, 100)
        AND j.task = largest.name AND coalesce(j.error_type, '') = largest.error_type
    ORDER BY left(coalesce(j.error_type, ''), 100) {0}, finished_at {0}, id {0} LIMIT 1
""".format
COUNTED_GROUPS = f"""
    SELECT in_all, queue, name, error_type, total, first.finished_at, last.finished_at, last.id,
        CASE WHEN %(inspect)s THEN left(last.errors -> -1 ->> 'message', 200) END
    FROM (
        SELECT *, count(*) OVER () AS in_all
        FROM deck_counts_by('task', %(namespace)s, %(queue)s, '{{failed}}')
        WHERE (%(task)s = '' OR name = %(task)s) AND (%(error)s = '' OR error_type = %(error)s)
        ORDER BY total DESC, queue, name, error_type LIMIT %(most)s
    ) largest, LATERAL ({_END("ASC")}) first, LATERAL ({_END("DESC")}) last
"""
# Served by deck_finished_by_state. Each row also says how far its whole queue was read.
GROUPS = """
    WITH grouped AS (
        SELECT lane.queue, found.* FROM unnest(%(queues)s::text[]) AS lane (queue), LATERAL (
            SELECT task, error_type, count(*) AS jobs, min(finished_at) AS first_at,
                max(finished_at) AS last_at, max(id) AS example, in_group
            FROM (
                SELECT task, error_type, finished_at, id,
                    %(group)s = '' OR group_name = %(group)s AS in_group
                FROM deck_finished_job
                WHERE namespace = %(namespace)s AND queue = lane.queue AND state = 'failed'
                    AND finished_at BETWEEN %(since)s AND %(until)s
                ORDER BY finished_at DESC, id DESC LIMIT %(share)s
            ) newest
            GROUP BY 1, 2, in_group
        ) found
    ), shown AS (
        SELECT * FROM grouped
        WHERE (%(task)s = '' OR task = %(task)s) AND (%(error)s = '' OR error_type = %(error)s)
            AND in_group
    )
    SELECT (SELECT count(*) FROM shown), queue, task, error_type, jobs, first_at, last_at, example,
        CASE WHEN %(inspect)s THEN (
            SELECT left(errors -> -1 ->> 'message', 200) FROM deck_finished_job WHERE id = example
        ) END
    FROM (SELECT * FROM shown ORDER BY jobs DESC, queue, task, error_type LIMIT %(most)s) largest
    UNION ALL
    SELECT NULL, queue, NULL, NULL, sum(jobs)::bigint, min(first_at), NULL, NULL, NULL
    FROM grouped GROUP BY queue HAVING sum(jobs) = %(share)s
"""


@dataclass(frozen=True)
class Group:
    queue: str
    task: str
    error_type: str
    count: int
    first_at: datetime
    last_at: datetime
    example_id: int
    message: str | None  # The example's, for those who may see it.
    # Its queue has older failures that were not read, so it may be larger and have begun earlier.
    partial: bool


@dataclass(frozen=True)
class Cut:
    """Only this queue's newest failures were read."""

    queue: str
    read: int
    back_to: datetime


@dataclass(frozen=True)
class Failures:
    total: int  # Of the target, whatever else the filter asks for.
    groups: list[Group]  # Largest first.
    groups_not_shown: int
    cuts: list[Cut]  # With none, every count is exact.


def is_counted(wanted: Filter) -> bool:
    return not (wanted.since or wanted.until or wanted.group)


def failures(principal: Principal, wanted: Filter) -> Failures:
    wanted.require(principal)
    if wanted.argument:
        raise Invalid("argument", "Failures are not grouped by argument. Search the failed jobs.")
    totals = matching.queues_with_jobs(wanted)
    share = _share(sorted(totals.values()))
    [found] = commit_at_once(
        IN_INDEX_ORDER + (COUNTED_GROUPS if is_counted(wanted) else GROUPS),
        wanted.params
        | {
            "queues": list(totals),
            "share": share,
            "most": MOST_GROUPS,
            "inspect": principal.may(Permission.INSPECT, wanted.target.namespace),
        },
    )
    filled = [Cut(row[1], row[4], row[5]) for row in found if row[0] is None]
    cuts = {cut.queue: cut for cut in filled if cut.read < totals[cut.queue]}
    groups = [Group(*row[1:], partial=row[1] in cuts) for row in found if row[0]]  # type: ignore[misc]
    groups.sort(key=lambda group: (-group.count, group.queue, group.task, group.error_type))
    in_all = max((row[0] or 0 for row in found), default=0)
    total = sum(totals.values())
    return Failures(total, groups, in_all - len(groups), [cuts[queue] for queue in sorted(cuts)])


def _share(totals: list[int]) -> int:
    """How many to read in each queue. Small queues are read whole, so a flood cannot hide them."""
    left = MOST_READ
    for done, total in enumerate(totals):
        if total > (share := left // (len(totals) - done)):
            return max(share, 1)
        left -= total
    return MOST_READ + 1
