"""Makes one job for each occurrence. Any number of processes may do this at once."""

from datetime import UTC, datetime

from django.db import InterfaceError, OperationalError

from queues.db.queries import now, rows
from queues.db.transactions import short_transaction
from queues.errors import Busy, NotFound, SchemaOutdated
from queues.logs import Events
from queues.models import Declaration, TaskSchedule
from queues.recurring import jobs
from queues.recurring.declarations import RESTART, WINNERS
from queues.schedules.cron import Cron

log = Events(__name__)

# New, changed or due. A dormant schedule has no winner, so its missed occurrence stays due.
TO_ADVANCE = f"""
    SELECT namespace, task FROM ({WINNERS}) winner
    LEFT JOIN deck_task_schedule s USING (namespace, task)
    WHERE s.declaration_id IS DISTINCT FROM winner.id OR s.next_at <= clock_timestamp()
    ORDER BY s.next_at
"""
WINNER = f"SELECT id FROM ({WINNERS}) winner WHERE namespace = %s AND task = %s"
# A unique task's enqueue waits for any open transaction that has enqueued it too.
BRIEF_WAITS = "SET LOCAL lock_timeout = '1s'"


def advance_all() -> bool:
    for namespace, task in rows(TO_ADVANCE):
        try:
            advance(namespace, task)
        except (OperationalError, InterfaceError, SchemaOutdated):
            raise
        except Busy:
            log.warning("schedule_busy", namespace=namespace, task=task)
        except Exception as error:  # One faulty schedule must not stop the others.
            log.error("schedule_failed", error, namespace=namespace, task=task)
    return False


def advance(namespace: str, task: str) -> None:
    """One transaction moves the schedule on and adds its job, so both happen or neither."""
    with short_transaction():
        rows(BRIEF_WAITS)
        # Whoever waited for this lock reads the row as it was left, and finds nothing due.
        schedule = locked(namespace, task)
        if not (winner := rows(WINNER, [namespace, task])):
            return
        declaration, at = Declaration.objects.get(id=winner[0][0]), now().astimezone(UTC)
        if schedule is None:
            first = Cron.of(declaration).next_after(declaration.appeared_at)
            new = TaskSchedule(
                namespace=namespace, task=task, declaration=declaration, next_at=first
            )
            TaskSchedule.objects.bulk_create([new], ignore_conflicts=True)
            return
        if schedule.declaration_id != declaration.id:
            _adopt(schedule, declaration, at)
        if schedule.next_at.astimezone(UTC) <= at:
            _meet_occurrence(schedule, at)
        schedule.save()


def locked(namespace: str, task: str) -> TaskSchedule | None:
    return TaskSchedule.objects.filter(namespace=namespace, task=task).select_for_update().first()


def no_schedule(task: str) -> NotFound:
    return NotFound(f"There is no schedule for {task!r} here. Give the task's whole path.")


def _adopt(schedule: TaskSchedule, declaration: Declaration, at: datetime) -> None:
    schedule.declaration = declaration
    if schedule.next_at.astimezone(UTC) > at:  # Else a job is owed, whatever the times are now.
        # It looks a little back, for an occurrence that passed while its only worker restarted.
        bounds = [at - RESTART, declaration.appeared_at, schedule.advanced_at]
        since = max(one.astimezone(UTC) for one in bounds if one)
        schedule.next_at = Cron.of(declaration).next_after(since)


def _meet_occurrence(schedule: TaskSchedule, at: datetime) -> None:
    """The next is counted from now, so however many were missed, they make one job."""
    schedule.next_at, schedule.advanced_at = Cron.of(schedule.declaration).next_after(at), at
    if schedule.off_at:
        return
    if jobs.yet_to_start(schedule):
        schedule.skipped += 1
    else:
        jobs.add(schedule)
