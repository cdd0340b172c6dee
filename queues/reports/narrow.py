"""The tasks and groups that an operator has paused or limited."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from queues import names
from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.db.targets import Target
from queues.dispatch import gates, holds
from queues.dispatch.holds import Hold
from queues.errors import Invalid
from queues.limits import (
    MAX_WORKERS,
    NARROW_LIMITS,
    RATE_LIMIT,
    Limit,
    LimitValues,
    Line,
    fields_of,
)
from queues.models import NarrowLimit
from queues.models.engines import in_words
from queues.reports.holds import Holds, holds_in
from queues.reports.progress import Fact, of_running
from queues.reports.queue_state import QueueState
from queues.reports.verdict import BEHIND_SECONDS, MOST_NAMED
from queues.wording.figures import Figure
from queues.wording.parts import counted, short_target_name

RUNNING = "SELECT task, group_name, count(*) FROM deck_running(%s, NULL) GROUP BY 1, 2"
WAITING = """
    SELECT coalesce(sum(total), 0)::bigint FROM deck_counts_by(%s, %s, NULL, '{waiting}')
    WHERE name = %s
"""


@dataclass
class NarrowState:
    """What can be said of one task or group, across its namespace's queues."""

    target: Target
    at: datetime
    running: int
    on_namespace: list[Hold]
    pauses: list[Hold] = field(default_factory=list)  # Its own, oldest first.
    stored: NarrowLimit | None = None

    @property
    def holds(self) -> list[Hold]:
        return self.on_namespace + self.pauses

    @property
    def default_pause(self) -> Hold | None:
        return holds.with_key(self.pauses, self.target, names.DEFAULT_KEY)

    @property
    def main_pause(self) -> Hold | None:
        """The one that its Resume button lifts."""
        return self.default_pause or next(iter(self.pauses), None)

    @property
    def stopped(self) -> bool:
        return any(hold.settled for hold in self.holds)

    @property
    def drained(self) -> bool:
        return self.stopped and not self.running

    @property
    def progress(self) -> str | None:
        """How far the holds have taken effect. None when there are none."""
        return self._fact.sentence if self.holds else None

    @property
    def summary(self) -> str:
        """Such as "Paused, 4 running" or "Limited"."""
        if self.holds:
            return f"{'Paused' if self.stopped else 'Pausing'}, {self._fact.brief}"
        return "Limited" if self.stored else "Active"

    @property
    def _fact(self) -> Fact:
        return of_running(Figure(self.running), self.stopped)

    @property
    def declared_limits(self) -> tuple[Limit, ...]:
        return NARROW_LIMITS[self.target.kind]

    @property
    def limits(self) -> LimitValues:
        fields = fields_of(self.declared_limits)
        return LimitValues(**{name: getattr(self.stored, name, None) for name in fields})

    @property
    def limit_lines(self) -> list[Line]:
        return list(map(self.limits.line, self.declared_limits))

    @property
    def limits_in_words(self) -> str:
        """Those that are set: `max workers 2, rate limit 5 per second`."""
        return ", ".join(
            f"{one.label.lower()} {one.text}" for one in self.limit_lines if one.is_set
        )

    @property
    def rate_in_words(self) -> str:
        return RATE_LIMIT.in_words(self.limits.by_field())

    @property
    def at_limit(self) -> bool:
        cap = getattr(self.limits, MAX_WORKERS.name)
        return cap is not None and self.running >= cap

    @property
    def fingerprint(self) -> str:
        """Changes with the controls on it."""
        return holds.fingerprint(self.holds, self.limits.by_field())


def narrow_states(
    principal: Principal, read: Holds, namespace: str, only: Collection[Target] | None = None
) -> dict[Target, NarrowState]:
    """Of these targets, or of all that have a pause or a limit. Tasks first, then by name.

    As for queues, the holds are read first, so no job that started before one can be missed.
    """
    principal.require(Permission.VIEW, namespace)
    pauses = [(hold.target, hold) for hold in read.narrow if hold.namespace == namespace]
    stored = NarrowLimit.objects.filter(namespace=namespace)
    limits = {Target(namespace, task=row.task, group=row.group): row for row in stored}
    wanted = {*dict(pauses), *limits} if only is None else only
    running = Counter[tuple[str, str]]()
    for task, group, jobs in rows(RUNNING, [namespace]) if wanted else ():
        running.update({("task", task): jobs, ("group", group): jobs})
    whole = [hold for hold in read.live if hold.namespace == namespace and hold.on_namespace]
    states = {
        one: NarrowState(one, read.at, running[one.kind, one.name], whole, stored=limits.get(one))
        for one in sorted(wanted, key=lambda one: (one.task is None, one.name))
    }
    for target, hold in pauses:
        if target in states:
            states[target].pauses.append(hold)
    return states


def narrow_state(principal: Principal, target: Target) -> NarrowState:
    read = holds_in(principal, [target.namespace])
    return narrow_states(principal, read, target.namespace, [target])[target]


def waiting(principal: Principal, target: Target) -> int:
    """Its jobs that are due, in all queues."""
    principal.require(Permission.VIEW, target.namespace)
    return int(rows(WAITING, [target.kind, target.namespace, target.name])[0][0])


def target_of(namespace: str, task: str | None, group: str | None) -> Target | None:
    """Of a job's task or its group. None for a name that no control could take as it is."""
    try:
        target = Target(namespace, task=task, group=group)
    except Invalid:
        return None
    return target if target.name == (task or group) else None


def narrow_in_words(states: Collection[NarrowState], queues: Collection[QueueState]) -> str:
    """A clause for the verdict. Empty unless one is paused, or a limit keeps jobs long."""
    paused = [state.target for state in states if state.pauses]
    if len(paused) > MOST_NAMED:
        kinds = Counter(target.kind for target in paused)
        return f"{' and '.join(counted(n, kind) for kind, n in kinds.items())} are paused"
    if paused:
        named = " and ".join(map(short_target_name, paused))
        return f"{named} {'are' if paused[1:] else 'is'} paused"
    if any((queue.narrow_wait_seconds or 0) >= BEHIND_SECONDS for queue in queues):
        return "jobs are waiting for a task's limit"
    return ""


def uncovered(principal: Principal, namespace: str) -> str:
    """Which engines a control on a task or group does not reach. Empty if none is in use."""
    principal.require(Permission.VIEW, namespace)
    if not (gated := gates.engines(Target(namespace))):
        return ""
    return (
        f"Work in {in_words(gated)} is not covered: this applies only to the jobs that Deck "
        "stores. To stop or slow that work, use its queue."
    )
