"""Recurring tasks, declared as a worker declares them, with no process."""

from datetime import timedelta

from queues.db.queries import now
from queues.dispatch import workers
from queues.models import Engine, TaskSchedule
from queues.recurring import advancing, declarations
from queues.recurring.declarations import Declared
from queues.schedules.cron import Cron

TASK = "shop.tasks.report"


def daily(hours=12):
    """A cron expression that is not due for about that long, so no test meets it by chance."""
    at = now() + timedelta(hours=hours)
    return f"0 {at.hour} * * *"


def declared(cron=None, task=TASK, zone="UTC", **kind):
    kind = {"queue": "default", "task": task} | kind
    return Declared(Cron(cron or daily(), zone), kind, '{"args":[],"kwargs":{}}')


def start_worker(name, *schedules, namespace="default", tasks=(), failed=()):
    """Register it, and sweep."""
    workers.register(
        namespace,
        name,
        Engine.DJANGO,
        ["default"],
        silent_after_seconds=600,
        tasks=[*tasks, *(one.kind["task"] for one in schedules)],
        details=declarations.store(namespace, schedules, failed),
    )
    advancing.advance_all()


def stop_worker(name):
    workers.deregister("default", name)
    advancing.advance_all()


def make_due(seconds_ago=1):
    """Move every schedule's next occurrence into the past, in place of waiting."""
    TaskSchedule.objects.update(next_at=now() - timedelta(seconds=seconds_ago))


def occur(seconds_ago=1):
    make_due(seconds_ago)
    advancing.advance_all()
