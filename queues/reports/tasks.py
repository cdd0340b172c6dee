"""A queue's jobs by task and by group, from the counters."""

from dataclasses import dataclass
from typing import NamedTuple

from queues.access import Permission, Principal
from queues.db.queries import Row
from queues.db.transactions import commit_at_once
from queues.dispatch.gate_totals import OTHER
from queues.reports.queue_state import QueueState
from queues.reports.recent import RECENT_MINUTES
from queues.wording.figures import Figure

MOST_TASKS = 50
MOST_GROUPS = 10
GROUPS_READ = 1010

# As in `recent`, so that the tasks add up to the queue.
IS_RECENT = f"minute > date_trunc('minute', %(at)s) - interval '{RECENT_MINUTES} minutes'"
TASKS = f"""
    SELECT name, bool_or(gated), bool_or(listed), sum(waiting)::bigint, sum(running)::bigint,
        sum(scheduled)::bigint, sum(failed)::bigint, sum(successes)::bigint, sum(failures)::bigint,
        sum(seconds) / nullif(sum(timed), 0), count(*) OVER ()
    FROM (
        SELECT name, false AS gated, false AS listed,
            total * (state = 'waiting')::int AS waiting,
            total * (state = 'running')::int AS running,
            total * (state = 'scheduled')::int AS scheduled,
            total * (state = 'failed')::int AS failed,
            0 AS successes, 0 AS failures, 0 AS timed, 0 AS seconds
        FROM deck_counts_by(
            'task', %(namespace)s, %(queue)s, '{{scheduled,waiting,running,failed}}'
        )
        UNION ALL
        SELECT task, true, false, 0, 0, 0, failed, 0, 0, 0, 0 FROM deck_gate_failure
        WHERE namespace = %(namespace)s AND queue = %(queue)s
        UNION ALL
        SELECT task, gated, true, 0, 0, 0, 0, lately.* FROM deck_task_total t, LATERAL (
            SELECT coalesce(sum(m.succeeded) FILTER (WHERE {IS_RECENT}), 0),
                coalesce(sum(m.failed) FILTER (WHERE {IS_RECENT}), 0), sum(m.timed), sum(m.seconds)
            FROM deck_task_minute m WHERE total_id = t.id AND minute > %(at)s - interval '1 hour'
        ) lately
        WHERE namespace = %(namespace)s AND queue = %(queue)s
    ) parts
    GROUP BY name
    ORDER BY name = '{OTHER}' DESC, sum(failures + waiting + running) DESC, sum(failed) DESC,
        sum(successes + scheduled) DESC, name
    LIMIT %(most_tasks)s
"""
# There may be a group for each job. Only one of the largest, or one that has changed since the last
# fold, can be among the largest now.
GROUPS = """
    WITH unfolded AS (
        SELECT state, name, sum(part.change) AS total
        FROM deck_count_change, deck_count_names(state, parts) part
        WHERE namespace = %(namespace)s AND queue = %(queue)s AND kind = 'group'
        GROUP BY 1, 2 HAVING sum(part.change) <> 0
    ), folded AS NOT MATERIALIZED (
        SELECT id, digest, state, name, total FROM deck_name_count
        WHERE namespace = %(namespace)s AND kind = 'group' AND queue = %(queue)s
    ), candidates AS (
        (
            SELECT state, name, total FROM folded WHERE state = 'waiting' ORDER BY total DESC, id
            LIMIT %(groups_read)s + (SELECT count(*) FROM unfolded WHERE total < 0)
        )
        UNION
        SELECT stored.* FROM unfolded, LATERAL (
            SELECT state, name, total FROM folded
            WHERE state = unfolded.state AND digest = deck_name_digest(unfolded.name, '') LIMIT 1
        ) stored
        UNION
        SELECT state, name, total FROM folded WHERE state = 'running'
    )
    SELECT name, sum(total) FILTER (WHERE state = 'waiting')::bigint AS waiting,
        coalesce(sum(total) FILTER (WHERE state = 'running'), 0)::bigint, count(*) OVER ()
    FROM (TABLE candidates UNION ALL TABLE unfolded) parts
    GROUP BY name HAVING sum(total) FILTER (WHERE state = 'waiting') > 0
    ORDER BY waiting DESC, name LIMIT %(most_groups)s
"""


@dataclass(frozen=True)
class TaskRow:
    name: str
    gated: bool  # Its jobs belong to another engine, which reports only how attempts end.
    waiting: Figure
    running: Figure
    scheduled: Figure
    failed: Figure
    # Attempts in the last RECENT_MINUTES.
    successes: int
    failures: int
    attempts_known: bool
    mean_seconds: float | None  # Of the last hour's attempts.

    @property
    def is_rest(self) -> bool:
        """It stands for the tasks that were too many to count one by one."""
        return self.name == OTHER

    @property
    def attempts(self) -> int:
        return self.successes + self.failures


class GroupRow(NamedTuple):
    name: str
    waiting: int
    running: int


@dataclass(frozen=True)
class Breakdown:
    tasks: list[TaskRow]  # The busiest, by name.
    tasks_not_shown: int
    groups: list[GroupRow]  # Those with the most jobs waiting, the largest first.
    groups_not_shown: Figure  # Of those with any waiting.


def breakdown(principal: Principal, queue: QueueState) -> Breakdown:
    principal.require(Permission.VIEW, queue.namespace)
    asked = {"namespace": queue.namespace, "queue": queue.name, "at": queue.at}
    asked |= {"most_tasks": MOST_TASKS, "most_groups": MOST_GROUPS, "groups_read": GROUPS_READ}
    tasks, groups = commit_at_once(f"SET LOCAL jit = off; {TASKS}; {GROUPS}", asked)
    crowded = any(name == OTHER and listed for name, _, listed, *_ in tasks)
    shown = [_task(row, queue, crowded) for row in tasks]
    seen = groups[0][-1] if groups else 0
    return Breakdown(
        sorted(shown, key=lambda task: (task.is_rest, task.name)),
        tasks[0][-1] - len(tasks) if tasks else 0,
        [GroupRow(*row[:-1]) for row in groups],
        Figure(min(seen, GROUPS_READ) - len(groups), known=seen < GROUPS_READ),
    )


def _task(row: Row, queue: QueueState, crowded: bool) -> TaskRow:
    name, gated, listed, waiting, running, scheduled, failed, successes, failures, mean, _ = row
    stored = not gated and name != OTHER
    reported = not gated or queue.gate_jobs.outcomes_known
    return TaskRow(
        name,
        gated,
        Figure(waiting, stored),
        Figure(running, stored),
        Figure(scheduled, stored),
        Figure(failed, reported and name != OTHER),
        successes,
        failures,
        attempts_known=reported and (listed or not crowded),
        mean_seconds=mean,
    )
