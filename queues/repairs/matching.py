"""Finds the jobs that match a filter, in order, at a cost that is bounded whatever the backlog.

Every job is indexed by queue, state and time, and by nothing else, because each further index
would slow it. Waiting ones are also split by engine and priority. So a search reads each such lane
from the same point and merges the results, reading further only in those that have fallen behind.
A group's waiting jobs are the exception: the index that keeps their turns also finds them.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from queues import names
from queues.access import Permission, Principal
from queues.db.queries import EPOCH, IN_INDEX_ORDER, Row, private_rows, rows
from queues.db.targets import Target
from queues.db.transactions import commit_at_once, short_transaction
from queues.errors import Invalid
from queues.models import State
from queues.models.jobs import FINISHED_STATES
from queues.repairs import values
from queues.wording.figures import Figure, total

EARLIEST, LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
ROUNDS = 10  # A search's budget is spent in at least this many parts.
LARGEST_ROUND = 25_000
HIGHEST_ID = 2**63 - 1
BYTES_PER_JOB = 1000  # Searching this much of a payload costs a budget as much as one more job.

QUEUES = """
    SELECT queue, sum(total)::bigint FROM deck_counts()
    WHERE namespace = %(namespace)s AND state = %(state)s
        AND (%(queue)s::text IS NULL OR queue = %(queue)s)
    GROUP BY 1 HAVING sum(total) > 0
"""
# The states that `deck_count_names` counts by task, and by group.
COUNTED_STATES = {
    "task": (State.SCHEDULED, State.WAITING, State.RUNNING, State.FAILED),
    "group": (State.WAITING, State.RUNNING),
}
# A change without parts is from before an upgrade, and may be of any task or group.
QUEUES_OF_NAME = """
    SELECT queue, sum(total)::bigint, bool_and(known) FROM (
        SELECT queue, total, true AS known
        FROM deck_counts_by(%(kind)s, %(namespace)s, %(queue)s, ARRAY[%(state)s])
        WHERE name = %(name)s
        UNION ALL
        SELECT queue, 0, false FROM deck_count_change
        WHERE namespace = %(namespace)s AND parts IS NULL
            AND (%(queue)s::text IS NULL OR queue = %(queue)s)
    ) counted
    GROUP BY 1
"""
LANES = "SELECT DISTINCT queue, engine, priority FROM deck_lanes(%s, %s, %s)"
# Of the rows that it reads in a lane, it returns those that match, and the last one if the lane may
# have more. The near end of the period is part of the position: as a second bound it would make
# the scan start there on every page.
# `cost` is that of the lane so far. No payload beyond the lane's reach is searched.
READ = """
    SELECT lane.number - 1, job.found, CASE WHEN job.cost >= lane.reach THEN job.cost END,
        (extract(epoch FROM job.at) * 1000000)::bigint, job.id, job.attempt, job.engine, job.size
    FROM unnest(
            %(queues)s::text[], %(engines)s::text[], %(priorities)s::smallint[],
            %(times)s::timestamptz[], %(ids)s::bigint[], %(reach)s::int[]
        ) WITH ORDINALITY AS lane (queue, engine, priority, at, id, reach, number), LATERAL (
            SELECT *, CASE
                WHEN matches IS NOT TRUE OR %(pattern)s = '' THEN matches
                WHEN strpos(lower(arguments COLLATE "C"), %(hint)s) = 0 THEN false
                ELSE arguments COLLATE "C" ~ %(pattern)s
            END AS found
            FROM (
                SELECT *, sum(own_cost)
                    OVER (ORDER BY at {order}, id {order} ROWS UNBOUNDED PRECEDING) AS cost
                FROM (
                    SELECT *, octet_length(arguments) AS size, 1 + CASE
                        WHEN matches AND %(pattern)s <> ''
                        THEN (octet_length(arguments) + %(pattern_size)s) / %(bytes_per_job)s ELSE 0
                    END AS own_cost
                    FROM ({reach}) reached
                ) sized
            ) summed
            WHERE cost - own_cost < lane.reach OFFSET 0
        ) job
    WHERE job.found OR job.cost >= lane.reach
"""
REACH = """
    SELECT {time} AS at, id, attempt, engine, deck_payload(id, payload) AS arguments,
        {matches} AS matches
    FROM {table} stored
    WHERE namespace = %(namespace)s AND queue = lane.queue AND {lane}
        AND ({time}, id) {beyond} (lane.at, lane.id) AND %(far)s {beyond}= {time}
    ORDER BY {time} {order}, id {order} LIMIT lane.reach
"""
_matches = """
    state = %(state)s AND (%(task)s = '' OR task = %(task)s)
        AND (%(error)s = '' OR {} = %(error)s) AND (%(group)s = '' OR group_name = %(group)s)
""".format
_LIVE = {"table": "deck_job", "time": "ready_at", "matches": _matches("errors -> -1 ->> 'type'")}
_FINISHED = {"table": "deck_finished_job", "time": "finished_at", "matches": _matches("error_type")}
_reach_live = partial(REACH.format, **_LIVE, order="ASC", beyond=">")
_IN_STATE = "state = %(state)s"
_IN_LANE = "engine = lane.engine AND priority = lane.priority"
# In one statement, or a job that is set aside meanwhile would be missed or found twice.
_REACH_WAITING = f"""
    ({_reach_live(lane=f"{_IN_STATE} AND {_IN_LANE} AND NOT aside")})
    UNION ALL
    ({_reach_live(lane=f"{_IN_STATE} AND {_IN_LANE} AND aside")})
    ORDER BY at, id LIMIT lane.reach
"""
# Served by deck_job_group, which also has the scheduled jobs. The bound keeps it from reading on
# into those.
_IN_GROUP = f"""
    deck_has_place(stored, place) AND group_name = %(group)s AND {_IN_LANE} AND ready_at <= (
        SELECT max(ready_at) FROM (VALUES (false), (true)) part (is_aside), LATERAL (
            SELECT ready_at FROM deck_job
            WHERE namespace = %(namespace)s AND queue = lane.queue AND {_IN_STATE} AND {_IN_LANE}
                AND aside = is_aside
            ORDER BY ready_at DESC LIMIT 1
        ) last_waiting
    )
"""
_REACH_WAITING_IN_GROUP = f"""
    SELECT placed.* FROM unnest(deck_places(%(namespace)s, lane.queue, lane.engine, NULL)) place,
        LATERAL ({_reach_live(lane=_IN_GROUP)}) placed
    ORDER BY at, id LIMIT lane.reach
"""
_REACH_FINISHED = REACH.format(**_FINISHED, order="DESC", beyond="<", lane=_IN_STATE)
READS = {
    State.SCHEDULED: READ.format(reach=_reach_live(lane=_IN_STATE), order="ASC"),
    State.WAITING: READ.format(reach=_REACH_WAITING, order="ASC"),
    # Sorted each time, but there are only as many as slots.
    State.RUNNING: READ.format(reach=_reach_live(lane=_IN_STATE), order="ASC"),
    **dict.fromkeys(FINISHED_STATES, READ.format(reach=_REACH_FINISHED, order="DESC")),
}
READ_WAITING_IN_GROUP = READ.format(reach=_REACH_WAITING_IN_GROUP, order="ASC")
COUNT = """
    SELECT count(*) FILTER (WHERE matches), count(*) FROM (
        SELECT {matches} AS matches
        FROM {table}
        WHERE namespace = %(namespace)s AND queue = ANY (%(queues)s::text[]) AND state = %(state)s
            AND {time} BETWEEN %(since)s AND %(until)s
        LIMIT %(budget)s
    ) reached
"""


@dataclass(frozen=True)
class Filter:
    """Its times are when a job finished, or when an unfinished one is or was due."""

    target: Target
    state: State
    task: str = ""
    error: str = ""  # The type of the job's latest error.
    since: datetime | None = None
    until: datetime | None = None
    group: str = ""
    # A value in its arguments, as it was typed. It is as private as they are.
    argument: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        names.text(self.task, "task", names.LONGEST_NAME)
        names.text(self.error, "error", names.LONGEST_NAME)
        names.text(self.group, "group", names.LONGEST_NAME)
        if self.argument:
            values.search(self.argument)
        if self.since and self.until and self.since > self.until:
            raise Invalid("until", "The end of the period is before its start.")

    def require(self, principal: Principal, permission: Permission = Permission.VIEW) -> None:
        """Even a count of the jobs that hold a value would tell what their arguments are."""
        principal.require(permission, self.target.namespace)
        if self.argument:
            principal.require(Permission.INSPECT, self.target.namespace)

    @property
    def finished(self) -> bool:
        return self.state in FINISHED_STATES

    @property
    def by_one_name(self) -> bool:
        """Within its queue and state, it asks only for a task or only for a group."""
        others = self.error or self.since or self.until or self.argument
        return bool(self.task) != bool(self.group) and not others

    @property
    def params(self) -> dict[str, object]:
        return {
            "namespace": self.target.namespace,
            "queue": self.target.queue,
            "state": self.state.value,
            "task": self.task,
            "error": self.error,
            "group": self.group,
            "since": self.since or EARLIEST,
            "until": self.until or LATEST,
        }


class Position(NamedTuple):
    """A place in a list of jobs."""

    microseconds: int
    id: int

    @classmethod
    def of(cls, at: datetime) -> "Position":
        return cls((at - EPOCH) // timedelta(microseconds=1), 0)

    @property
    def at(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.microseconds)

    def __str__(self) -> str:
        return f"{self.microseconds}.{self.id}"


class Lane(NamedTuple):
    queue: str
    engine: str = ""
    priority: int = 0


class Match(NamedTuple):
    id: int
    attempt: int
    state: str
    queue: str
    engine: str
    size: int  # Of the payload, in bytes.


class Found(NamedTuple):
    matches: list[Match]
    # Where to go on from. None when there is nothing further.
    next: Position | None
    # It spent its budget before it had found as many as were wanted.
    gave_up: bool = False


def queues_with_jobs(wanted: Filter) -> dict[str, int]:
    """How many jobs each queue has in the filter's state, by the counters."""
    return {row[0]: row[1] for row in rows(QUEUES, wanted.params)}


def _queues_of_name(wanted: Filter) -> dict[str, Figure] | None:
    """The same for its group, or else its task. None where the counters have neither."""
    for kind, name in ("group", wanted.group), ("task", wanted.task):
        if name and wanted.state in COUNTED_STATES[kind]:
            found = rows(QUEUES_OF_NAME, wanted.params | {"kind": kind, "name": name})
            return {queue: Figure(jobs, known) for queue, jobs, known in found}
    return None


def _queues_to_read(wanted: Filter) -> set[str]:
    named = _queues_of_name(wanted)
    return set(queues_with_jobs(wanted) if named is None else named)


def count(wanted: Filter, budget: int) -> Figure:
    """How many jobs match: by the counters if they know, or else reading at most `budget`."""
    if wanted.argument:
        found = find(wanted, budget, budget)
        return Figure(len(found.matches), known=found.next is None)
    if wanted.by_one_name and (named := _queues_of_name(wanted)) is not None:
        counted = total(list(named.values()))
        if counted.known:
            return counted
    [[(matches, read)]] = commit_at_once(
        IN_INDEX_ORDER + COUNT.format(**(_FINISHED if wanted.finished else _LIVE)),
        wanted.params | {"queues": sorted(_queues_to_read(wanted)), "budget": budget},
    )
    return Figure(matches, known=read < budget)


def _lanes(wanted: Filter) -> list[Lane]:
    queues = _queues_to_read(wanted)
    if queues and wanted.state == State.WAITING:
        found = rows(LANES, [wanted.target.namespace, min(queues), max(queues)])
        return [lane for lane in map(Lane._make, found) if lane.queue in queues]
    return [Lane(queue) for queue in sorted(queues)]


def find(wanted: Filter, most: int, budget: int, after: Position | None = None) -> Found:
    """The first `most` matches, reading about `budget` jobs at worst.

    Finished jobs come newest first, and the others in the order in which they are due.
    """
    # A rank is a position with its sign chosen so that the lower rank always comes first.
    sign = -1 if wanted.finished else 1

    def position(rank: tuple[int, int]) -> Position:
        return Position(sign * rank[0], sign * rank[1])

    near, far = (wanted.since or EARLIEST, wanted.until or LATEST)[::sign]
    start = (sign * Position.of(near).microseconds, -HIGHEST_ID)
    if after:
        start = max(start, (sign * after.microseconds, sign * after.id))
    read_to = dict.fromkeys(_lanes(wanted), start)
    each_round = max(1, min(budget // ROUNDS, LARGEST_ROUND))
    # Twice a fair share of each lane fills most pages in one round.
    first_round = min(2 * (most + 1), each_round)
    reach = dict.fromkeys(read_to, min(most + 1, first_round // (len(read_to) or 1) + 1))
    found: list[tuple[tuple[int, int], Match]] = []
    state = wanted.state.value

    behind = list(read_to)
    while behind:
        places = [position(read_to.pop(lane)) for lane in behind]
        read = _read(
            wanted,
            {
                "far": far,
                "queues": [lane.queue for lane in behind],
                "engines": [lane.engine for lane in behind],
                "priorities": [lane.priority for lane in behind],
                "times": [place.at for place in places],
                "ids": [place.id for place in places],
                "reach": [reach[lane] for lane in behind],
            },
        )
        for index, matches, cost, microseconds, job_id, attempt, engine, size in read:
            lane, rank = behind[index], (sign * microseconds, sign * job_id)
            if matches:
                found.append((rank, Match(job_id, attempt, state, lane.queue, engine, size)))
            if cost:  # It is the last that was read in its lane.
                read_to[lane] = rank
                budget -= cost
                reach[lane] = min(4 * reach[lane], each_round)
        if len(found) > most:  # One more than is wanted shows that there is a next page.
            found = sorted(found)[: most + 1]
            far = position(found[-1][0]).at
            read_to = {lane: rank for lane, rank in read_to.items() if rank < found[-1][0]}
        behind = _furthest_behind(read_to, reach, each_round) if budget > 0 else []

    # Beyond the lane that is furthest behind, matches may be missing.
    frontier = min(read_to.values(), default=None)
    certain = sorted(pair for pair in found if frontier is None or pair[0] <= frontier)
    chosen = [match for _, match in certain[:most]]
    if len(certain) > most:
        return Found(chosen, position(certain[most - 1][0]))
    return Found(chosen, position(frontier) if frontier else None, gave_up=frontier is not None)


def _read(wanted: Filter, lanes: dict[str, object]) -> list[Row]:
    search = values.search(wanted.argument) if wanted.argument else values.Search("", "")
    # PostgreSQL sets a pattern up again for each job, which takes as long as reading that much.
    sizes = {"pattern_size": len(search.pattern), "bytes_per_job": BYTES_PER_JOB}
    params = wanted.params | lanes | search._asdict() | sizes
    in_group = wanted.group and wanted.state == State.WAITING
    sql = READ_WAITING_IN_GROUP if in_group else READS[wanted.state]
    if not wanted.argument:
        return commit_at_once(IN_INDEX_ORDER + sql, params)[0]
    with short_transaction():
        rows(IN_INDEX_ORDER)
        return private_rows(sql, params)


def _furthest_behind(
    read_to: dict[Lane, tuple[int, int]], reach: dict[Lane, int], allowance: int
) -> list[Lane]:
    chosen = []
    for lane in sorted(read_to, key=read_to.__getitem__):
        chosen.append(lane)
        allowance -= reach[lane]
        if allowance <= 0:
            break
    return chosen
