"""Recurring tasks: when each is next due, how its last job ended, and which are overdue."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from queues import names
from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.dispatch import holds
from queues.models import State, TaskSchedule
from queues.recurring import advancing, jobs
from queues.recurring.declarations import LIVE_WORKERS, WINNERS
from queues.reports.verdict import MOST_NAMED
from queues.schedules.cron import Cron
from queues.wording.actors import actor_name
from queues.wording.parts import ago, counted

OVERDUE_AFTER = timedelta(minutes=1)
# After its first missed occurrence. The row stays, so one that comes back is still switched off.
DORMANT_LISTED_FOR = timedelta(days=30)

# Every overview asks, and the ORM takes far longer to write the query for the schedules.
ANY_SCHEDULE = "SELECT 1 FROM deck_task_schedule WHERE namespace = %s LIMIT 1"
FACTS = f"""
    SELECT s.id,
        CASE
            WHEN winner.id IS NOT NULL THEN NULL
            WHEN EXISTS (
                SELECT FROM {LIVE_WORKERS} AND w.namespace = s.namespace AND EXISTS (
                    SELECT FROM jsonb_array_elements_text(w.details -> 'failed_to_load') path
                    WHERE starts_with(s.task || '.', path || '.')
                )
            ) THEN 'failed'
            WHEN EXISTS (
                SELECT FROM {LIVE_WORKERS} AND w.namespace = s.namespace
                    AND (w.tasks ? s.task OR w.queues ? (d.kind ->> 'queue'))
            ) THEN 'removed'
            ELSE 'no_worker'
        END,
        coalesce(later.id, s.outcome_job_id), coalesce(later.state, s.outcome),
        coalesce(later.finished_at, s.outcome_at)
    FROM deck_task_schedule s JOIN deck_declaration d ON d.id = s.declaration_id
    LEFT JOIN ({WINNERS}) winner ON winner.namespace = s.namespace AND winner.task = s.task
    LEFT JOIN LATERAL ({jobs.LATER_OUTCOME}) later ON true
    WHERE s.namespace = %s
"""


class Outcome(NamedTuple):
    job_id: int
    state: str
    at: datetime


@dataclass(frozen=True)
class ScheduleState:
    schedule: TaskSchedule
    at: datetime
    why_dormant: Literal["failed", "removed", "no_worker"] | None
    outcome: Outcome | None
    job: jobs.LiveJob | None  # Its last, unless that has ended.
    held_in: Literal["queue", "task", "group"] | None  # Which of its own is held.

    @property
    def held(self) -> bool:
        return self.held_in is not None

    @property
    def task(self) -> str:
        return self.schedule.task

    @property
    def queue(self) -> str:
        return self.schedule.declaration.queue

    @property
    def cron(self) -> Cron:
        return Cron.of(self.schedule.declaration)

    @property
    def dormant(self) -> bool:
        """No live worker declares it."""
        return self.why_dormant is not None

    @property
    def off(self) -> bool:
        return self.schedule.off_at is not None

    @property
    def next_at(self) -> datetime | None:
        return None if self.off or self.dormant else self.schedule.next_at

    @property
    def unstarted(self) -> jobs.LiveJob | None:
        return self.job if self.job and self.job.first_started_at is None else None

    @property
    def overdue(self) -> bool:
        return self._missed or self._stuck

    @property
    def listed(self) -> bool:
        return not (self.dormant and self._age(self.schedule.next_at) > DORMANT_LISTED_FOR)

    @property
    def status(self) -> Literal["on", "off", "dormant", "overdue"]:
        if self.off:
            return "off"
        return "overdue" if self.overdue else "dormant" if self.dormant else "on"

    @property
    def notes(self) -> list[list[str]]:
        """Sentences on why it is as it is."""
        schedule, said = self.schedule, list[list[str]]()
        if schedule.off_at and schedule.off_by:
            who = actor_name(schedule.off_by)
            reason = f": “{schedule.off_reason}”" if schedule.off_reason else "."
            said.append([f"Switched off by {who} ", ago(schedule.off_at, self.at), reason])
        if self._missed:
            said.append(["It was due ", ago(schedule.next_at, self.at), ", and has made no job."])
        if self.why_dormant == "removed":
            said.append(["The workers that run now do not have this schedule in their code."])
        elif self.why_dormant == "failed":
            said.append(["A worker failed to load it. That worker logged the error at its start."])
        elif self.dormant:
            said.append(["No live worker declares it."])
            if self._missed:
                said.append(["Start one or, if the task was removed, switch this off."])
        if self.unstarted and schedule.skipped:
            skipped = counted(schedule.skipped, "occurrence")
            why = f", because its {self.held_in} is held" if self.held else ""
            said.append([f"It has skipped {skipped} while its last job waits to start{why}."])
        return said

    @property
    def job_in_words(self) -> list[str]:
        """To follow the job's number."""
        if (job := self.job) is None:
            return []
        if job.first_started_at is None:
            return ["was enqueued ", ago(job.enqueued_at, self.at), " and has yet to start"]
        return ["is running" if job.state == State.RUNNING else "is waiting to run again"]

    @property
    def outcome_in_words(self) -> list[str]:
        if (outcome := self.outcome) is None:
            return []
        verb = "was cancelled" if outcome.state == State.CANCELLED else outcome.state
        return [f"{verb} ", ago(outcome.at, self.at)]

    @property
    def _missed(self) -> bool:
        if self.off or self.why_dormant == "removed":
            return False
        return self._age(self.schedule.next_at) >= OVERDUE_AFTER

    @property
    def _stuck(self) -> bool:
        """Held work is meant to wait."""
        if self.off or self.held or not self.unstarted:
            return False
        return self.schedule.skipped > 0 and self._age(self.unstarted.enqueued_at) >= OVERDUE_AFTER

    def _age(self, moment: datetime) -> timedelta:
        return self.at.astimezone(UTC) - moment.astimezone(UTC)


def schedules(principal: Principal, namespace: str) -> list[ScheduleState]:
    """By task."""
    principal.require(Permission.VIEW, namespace)
    return [one for one in _states(namespace) if one.listed]


def schedule(principal: Principal, namespace: str, task: str) -> ScheduleState:
    principal.require(Permission.VIEW, namespace)
    if found := _states(namespace, task=(task := names.task(task))):
        return found[0]
    raise advancing.no_schedule(task)


def overdue_tasks(principal: Principal, namespace: str) -> list[str]:
    return [one.task for one in schedules(principal, namespace) if one.overdue]


def overdue_in_words(principal: Principal, namespace: str) -> str:
    """A clause for the verdict. Empty if none is overdue."""
    tasks = overdue_tasks(principal, namespace)
    if len(tasks) > MOST_NAMED:
        return f"{len(tasks):,} schedules are overdue"
    named = " and ".join(names.visible(task.rpartition(".")[2]) for task in tasks)
    if len(tasks) > 1:
        return f"the schedules of {named} are overdue"
    return named and f"the schedule of {named} is overdue"


def _states(namespace: str, **only: str) -> list[ScheduleState]:
    if not rows(ANY_SCHEDULE, [namespace]):
        return []
    stored = TaskSchedule.objects.filter(namespace=namespace, **only)
    if not (listed := list(stored.select_related("declaration").order_by("task"))):
        return []
    # A job that ends between these two reads is in both, and never in neither.
    live = jobs.live(listed)
    facts = {row[0]: row[1:] for row in rows(FACTS, [namespace])}
    at, found = holds.read([namespace], narrow=True)
    held = {(hold.queue, hold.task, hold.group) for hold in found}
    states = []
    for one in listed:
        if one.id in facts:  # Else its namespace has just been deleted.
            why_dormant, *ended = facts[one.id]
            outcome, job = Outcome(*ended) if ended[0] else None, live.get(one.id)
            held_in = _held_in(held, one, job)
            states.append(ScheduleState(one, at, why_dormant, outcome, job, held_in))
    return states


def _held_in(
    held: set[tuple[str | None, str | None, str | None]],
    schedule: TaskSchedule,
    job: jobs.LiveJob | None,
) -> Literal["queue", "task", "group"] | None:
    """`held` has each hold's queue, task and group."""
    queue = job.queue if job else schedule.declaration.queue
    group = job.group if job else schedule.declaration.kind.get("group")
    if not held.isdisjoint([(None, None, None), (queue, None, None)]):
        return "queue"
    if (None, schedule.task, None) in held:
        return "task"
    return "group" if (None, None, group) in held else None
