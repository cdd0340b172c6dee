"""A task or group that Deck has not seen, and the names that may have been meant."""

from dataclasses import dataclass

from queues import names
from queues.access import Permission, Principal
from queues.db.queries import USE_INDEXES
from queues.db.targets import Target
from queues.db.transactions import commit_at_once
from queues.models import TaskTotal
from queues.reports.names import MOST_OFFERED, UnknownName, nearest

MOST_COMPARED = 2000

# Each gives names, and their weights where there are too many to compare.
TASKS = """
    SELECT name, 0 FROM deck_counts_by(
        'task', %(namespace)s, NULL, '{scheduled,waiting,running,failed}'
    )
    UNION ALL
    SELECT task, 0 FROM deck_task_total WHERE namespace = %(namespace)s AND NOT gated
    UNION ALL
    SELECT jsonb_object_keys(tasks), 0 FROM deck_worker WHERE namespace = %(namespace)s
"""
# The counters leave out a group's scheduled jobs. The first part is served by deck_job_group.
# Its types match the second's, or a condition on the name would wait until all were summed.
GROUPS = """
    (
        SELECT group_name::text, 1::bigint FROM deck_job job
        WHERE deck_has_place(job, 'queued') AND namespace = %(namespace)s AND group_name = %(name)s
        ORDER BY queue, engine LIMIT 1
    )
    UNION ALL
    SELECT name, total FROM deck_counts_by('group', %(namespace)s, NULL, '{waiting,running}')
"""
IS_KNOWN = "SELECT name FROM ({}) known (name, weight) WHERE name = %(name)s LIMIT 1"
TO_COMPARE = """
    SELECT name FROM ({}) known (name, weight)
    GROUP BY name ORDER BY sum(weight) DESC, name LIMIT %(most)s
"""


@dataclass(frozen=True)
class UnknownNarrowName(UnknownName):
    kind: str
    only_gated: bool

    @property
    def finding(self) -> str:
        name = names.visible(self.name)
        if self.only_gated:
            return f"Only gated workers have run {name}, and Deck cannot single out a task there."
        if self.kind == "group":  # Deck keeps no list of the groups that once had jobs.
            return f"No unfinished job is in the group {name}."
        return f"No job or worker is known to have used the task {name}."

    @property
    def message(self) -> str:
        offer = " or ".join(map(names.visible, self.near))
        return f"{self.finding} Did you mean {offer}?" if offer else self.finding


def unknown_narrow_name(principal: Principal, target: Target) -> UnknownNarrowName | None:
    principal.require(Permission.VIEW, target.namespace)
    if _names(IS_KNOWN, target):
        return None
    known = _names(TO_COMPARE, target)
    if target.name in known:  # Its first job has just come.
        return None
    gated = TaskTotal.objects.filter(namespace=target.namespace, task=target.name)
    only_gated = bool(target.task) and gated.exists()
    # A task's function is often typed without its module.
    whole = [name for name in known if name.endswith(f".{target.name}")][:MOST_OFFERED]
    near = whole or nearest(target.name, known)
    return UnknownNarrowName(target.name, near, target.kind, only_gated)


def _names(query: str, target: Target) -> list[str]:
    asked = {"namespace": target.namespace, "name": target.name, "most": MOST_COMPARED}
    sql = query.format(TASKS if target.task else GROUPS)
    return [name for (name,) in commit_at_once(f"{USE_INDEXES}; {sql}", asked)[-1]]
