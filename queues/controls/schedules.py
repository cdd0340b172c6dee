"""Running a recurring task now, and switching its schedule off and on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from queues import audit, names
from queues.access import Permission, Principal
from queues.db.queries import now
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.models import TaskSchedule
from queues.recurring import advancing, jobs
from queues.schedules.cron import Cron
from queues.wording.actors import actor_name


@dataclass(frozen=True)
class Result:
    outcome: Literal[
        "enqueued", "already_enqueued", "switched_off", "already_off", "switched_on", "already_on"
    ]
    message: str
    job_id: int | None = None

    @property
    def changed(self) -> bool:
        return not self.outcome.startswith("already_")


def run_now(principal: Principal, namespace: str, task: str, reason: str = "") -> Result:
    """One job, even while it is switched off. It passes no hold, and moves no occurrence."""
    reason = names.reason(reason)
    with _locked(principal, namespace, task) as (schedule, at, name):
        if job_id := jobs.yet_to_start(schedule):
            message = f"Nothing changed: job {job_id} of {name} has yet to start."
            return Result("already_enqueued", message, job_id)
        job_id, enqueued_at = jobs.add(schedule)
        schedule.save()
        _record(principal, audit.Action.RUN_SCHEDULE, schedule, at, reason, after={"job": job_id})
    if enqueued_at < at:
        message = f"{name} is unique, and job {job_id} has yet to start, so that job is this run."
        return Result("enqueued", message, job_id)
    return Result("enqueued", f"Enqueued {name} as job {job_id}.", job_id)


def switch_off(principal: Principal, namespace: str, task: str, reason: str = "") -> Result:
    """No occurrence makes a job once this returns. A job that it has made already stays."""
    reason = names.reason(reason)
    with _locked(principal, namespace, task) as (schedule, at, name):
        if schedule.off_by:
            who = actor_name(schedule.off_by)
            message = f"Nothing changed: {who} had already switched off the schedule of {name}."
            return Result("already_off", message)
        schedule.off_at, schedule.off_by, schedule.off_reason = at, principal.actor, reason
        schedule.save()
        change = {"before": {"on": True}, "after": {"on": False}}
        _record(principal, audit.Action.SWITCH_OFF_SCHEDULE, schedule, at, reason, **change)
        message = f"Switched off the schedule of {name}."
        if job_id := jobs.yet_to_start(schedule):
            message += f" Job {job_id} was enqueued already, and runs unless you cancel it."
    return Result("switched_off", message, job_id)


def switch_on(principal: Principal, namespace: str, task: str, reason: str = "") -> Result:
    """The occurrences that passed while it was off are not made up."""
    reason = names.reason(reason)
    with _locked(principal, namespace, task) as (schedule, at, name):
        if not schedule.off_at:
            return Result("already_on", f"Nothing changed: the schedule of {name} was already on.")
        schedule.off_at, schedule.off_by, schedule.off_reason = None, None, ""
        schedule.next_at, schedule.advanced_at = Cron.of(schedule.declaration).next_after(at), at
        schedule.save()
        change = {"before": {"on": False}, "after": {"on": True}}
        _record(principal, audit.Action.SWITCH_ON_SCHEDULE, schedule, at, reason, **change)
    return Result("switched_on", f"Switched on the schedule of {name}.")


@contextmanager
def _locked(
    principal: Principal, namespace: str, task: str
) -> Iterator[tuple[TaskSchedule, datetime, str]]:
    """Yields the schedule, the time after locking it, and its task's name as it is shown."""
    namespace = names.namespace(namespace)
    principal.require(Permission.CONTROL, namespace)
    task = names.task(task)
    with short_transaction():
        if (schedule := advancing.locked(namespace, task)) is None:
            raise advancing.no_schedule(task)
        yield schedule, now(), names.visible(task)


def _record(
    principal: Principal,
    action: audit.Action,
    schedule: TaskSchedule,
    at: datetime,
    reason: str,
    **change: Any,
) -> None:
    target = Target(schedule.namespace, schedule.declaration.queue)
    audit.record(principal, action, target, at, subject=schedule.task, reason=reason, **change)
