"""Failed jobs, grouped by queue, task and type of error.

The counters give every group exactly, but know neither times nor jobs' labels. So a period is
counted by reading the jobs in it, or by taking those outside it from the counters. A filter by
label reads the newest jobs.
"""

from dataclasses import dataclass, replace
from datetime import datetime

from queues.access import Permission, Principal
from queues.db.queries import IN_INDEX_ORDER, Row
from queues.db.transactions import commit_at_once
from queues.errors import Invalid
from queues.repairs import matching
from queues.repairs.matching import Filter

MOST_READ = 100_000
MOST_GROUPS = 100
FEW_SHARE = 100  # A first look outside a period reads this many times fewer.

# Served by deck_failed_by_error. With `=` for BETWEEN, a plan could get the same order from
# deck_finished_by_state, and read all the other failures on its way.
_END = """
    SELECT finished_at, id, errors FROM deck_finished_job j
    WHERE namespace = %(namespace)s AND j.queue = largest.queue AND state = 'failed'
        AND left(j.task, 100) = left(largest.name, 100)
        AND left(coalesce(j.error_type, ''), 100)
            BETWEEN left(largest.error_type, 100) AND left(largest.error_type, 100)
        AND j.task = largest.name AND coalesce(j.error_type, '') = largest.error_type
        AND finished_at BETWEEN %(since)s AND %(until)s
    ORDER BY left(coalesce(j.error_type, ''), 100) {0}, finished_at {0}, id {0} LIMIT 1
""".format
_OUTSIDE = """
    SELECT task, error_type FROM deck_finished_job
    WHERE %(timed)s AND namespace = %(namespace)s AND queue = lane.queue AND state = 'failed'
        AND finished_at {} ORDER BY finished_at, id LIMIT %(outside)s
""".format
# If too many jobs lie outside the period, it gives one row of nulls.
COUNTED_GROUPS = f"""
    WITH outside AS MATERIALIZED (
        SELECT queue, task, coalesce(error_type, '') AS error_type
        FROM unnest(%(queues)s::text[]) AS lane (queue), LATERAL (
            ({_OUTSIDE("< %(since)s")}) UNION ALL ({_OUTSIDE("> %(until)s")})
        ) job
        LIMIT %(outside)s
    ), reach AS (SELECT count(*) < %(outside)s AS whole FROM outside)
    SELECT in_all, queue, name, error_type, total, first.finished_at, last.finished_at, last.id,
        CASE WHEN %(inspect)s THEN left(last.errors -> -1 ->> 'message', 200) END
    FROM (
        SELECT queue, name, error_type, sum(total)::bigint AS total, count(*) OVER () AS in_all
        FROM (
            SELECT queue, name, error_type, total
            FROM deck_counts_by('task', %(namespace)s, %(queue)s, '{{failed}}')
            UNION ALL
            SELECT queue, task, error_type, -1 FROM outside
        ) parts
        WHERE (%(task)s = '' OR name = %(task)s) AND (%(error)s = '' OR error_type = %(error)s)
            AND (SELECT whole FROM reach)
        GROUP BY 1, 2, 3 HAVING sum(total) > 0
        ORDER BY total DESC, queue, name, error_type LIMIT %(most)s
    ) largest, LATERAL ({_END("ASC")}) first, LATERAL ({_END("DESC")}) last
    UNION ALL
    SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM reach WHERE NOT whole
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
    quick: bool = False  # Few jobs were read for it, however many have failed.


def failures(principal: Principal, wanted: Filter) -> Failures:
    wanted.require(principal)
    if wanted.argument:
        raise Invalid("argument", "Failures are not grouped by argument. Search the failed jobs.")
    totals = matching.queues_with_jobs(wanted)
    params = wanted.params | {
        "queues": list(totals),
        "timed": bool(wanted.since or wanted.until),
        "most": MOST_GROUPS,
        "inspect": principal.may(Permission.INSPECT, wanted.target.namespace),
    }
    if wanted.group:
        return _read(params, totals)
    if counted := _counted(params, totals, MOST_READ // FEW_SHARE + 1):
        return replace(counted, quick=True)
    read = _read(params, totals)
    return (_counted(params, totals, MOST_READ) or read) if read.cuts else read


def _counted(params: dict[str, object], totals: dict[str, int], outside: int) -> Failures | None:
    """None unless fewer than `outside` jobs failed outside the period."""
    [found] = commit_at_once(IN_INDEX_ORDER + COUNTED_GROUPS, params | {"outside": outside})
    return _failures(found, totals, {}) if all(row[0] for row in found) else None


def _read(params: dict[str, object], totals: dict[str, int]) -> Failures:
    share = _share(sorted(totals.values()))
    [found] = commit_at_once(IN_INDEX_ORDER + GROUPS, params | {"share": share})
    filled = [Cut(row[1], row[4], row[5]) for row in found if row[0] is None]
    cuts = {cut.queue: cut for cut in filled if cut.read < totals[cut.queue]}
    return _failures([row for row in found if row[0]], totals, cuts)


def _failures(found: list[Row], totals: dict[str, int], cuts: dict[str, Cut]) -> Failures:
    groups = [Group(*row[1:], partial=row[1] in cuts) for row in found]  # type: ignore[misc]
    groups.sort(key=lambda group: (-group.count, group.queue, group.task, group.error_type))
    not_shown = found[0][0] - len(groups) if found else 0
    return Failures(sum(totals.values()), groups, not_shown, [cuts[q] for q in sorted(cuts)])


def _share(totals: list[int]) -> int:
    """How many to read in each queue. Small queues are read whole, so a flood cannot hide them."""
    left = MOST_READ
    for done, total in enumerate(totals):
        if total > (share := left // (len(totals) - done)):
            return max(share, 1)
        left -= total
    return MOST_READ + 1
