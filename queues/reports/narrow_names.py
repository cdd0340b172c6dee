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

# Each puts the wanted name first, so that the limit never hides it.
TASKS = """
    SELECT name FROM (
        SELECT name FROM deck_counts_by(
            'task', %(namespace)s, NULL, '{scheduled,waiting,running,failed}'
        )
        UNION
        SELECT task FROM deck_task_total WHERE namespace = %(namespace)s AND NOT gated
        UNION
        SELECT jsonb_object_keys(tasks) FROM deck_worker WHERE namespace = %(namespace)s
    ) known
    ORDER BY name <> %(name)s, name LIMIT %(most)s
"""
# The counters leave out a group's scheduled jobs. The second part is served by deck_job_group.
GROUPS = """
    SELECT name FROM (
        SELECT name, total FROM deck_counts_by('group', %(namespace)s, NULL, '{waiting,running}')
        UNION ALL (
            SELECT group_name, 1 FROM deck_job job
            WHERE deck_has_place(job, 'queued') AND namespace = %(namespace)s
                AND group_name = %(name)s
            ORDER BY queue, engine LIMIT 1
        )
    ) known
    GROUP BY name ORDER BY name <> %(name)s, sum(total) DESC LIMIT %(most)s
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
    asked = {"namespace": target.namespace, "name": target.name, "most": MOST_COMPARED}
    found = commit_at_once(f"{USE_INDEXES}; {TASKS if target.task else GROUPS}", asked)
    known = [name for (name,) in found[-1]]
    if target.name in known:
        return None
    gated = TaskTotal.objects.filter(namespace=target.namespace, task=target.name)
    only_gated = bool(target.task) and gated.exists()
    # A task's function is often typed without its module.
    whole = [name for name in known if name.endswith(f".{target.name}")][:MOST_OFFERED]
    near = whole or nearest(target.name, known)
    return UnknownNarrowName(target.name, near, target.kind, only_gated)
