"""Deck and the Django peers, all through Django's tasks framework."""

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import django
from django.core.management import call_command
from django.db import connection, transaction
from django.utils.module_loading import import_string

from bench.systems import pacing

django.setup()

SYSTEM = os.environ["BENCH_SYSTEM"]
MODULES = {
    "async_job": "async_tasks",
    "async_orm_job": "async_tasks",
    "group_job": "group_tasks",
    "unique_job": "unique_tasks",
}


def task_named(name: str) -> Any:
    return import_string(f"bench.systems.{MODULES.get(name, 'tasks')}.{name}")


def _enqueue_all(task: Any, numbers: Iterable[int], padding: str = "") -> None:
    _enqueue([(task, [number, padding] if padding else [number], {}) for number in numbers])


def _enqueue(calls: list[tuple[Any, list[Any], dict[str, Any]]]) -> None:
    """In bulk, where the system can."""
    if SYSTEM == "deck":
        import_string("queues.tasks.enqueue_many")(calls)
    elif SYSTEM == "dj-queue":
        calls[0][0].get_backend().enqueue_all(calls)
    else:
        for task, args, _ in calls:
            task.enqueue(*args)


def install(password: str) -> None:
    call_command("migrate", verbosity=0)
    users = import_string("django.contrib.auth.models.User").objects
    users.create_superuser("bench", password=password)


def work(concurrency: int) -> None:
    """The peers' threads are in their settings, and Deck has its own command."""
    task_named("sync_job")
    if SYSTEM == "django-tasks-db":
        call_command("db_worker", "--no-startup-delay", interval=0.1, verbosity=0)
    else:
        call_command(SYSTEM.replace("-", "_"))


def fill(count: int, task: str, analyse: bool = True, queues: int = 0, padding: int = 0) -> None:
    """One transaction, so that the whole backlog appears at once."""
    with transaction.atomic():
        for index in range(queues or 1):
            chosen = task_named(task).using(queue_name=f"queue-{index}" if queues else "default")
            _enqueue_all(chosen, range(index, count, queues or 1), os.urandom(padding // 2).hex())
        if analyse:
            connection.cursor().execute("ANALYZE")


def fill_groups(groups: str) -> None:
    """As `fill`. The file lists each job's group."""
    task, jobs = task_named("group_job"), json.loads(Path(groups).read_text())
    with transaction.atomic():
        _enqueue([(task, [number, group], {}) for number, group in enumerate(jobs)])
        connection.cursor().execute("ANALYZE")


def enqueue_each(count: int, task: str, gap: float = 0) -> list[float]:
    """The time of each call, and of the end."""
    chosen, times = task_named(task), []
    connection.ensure_connection()
    for number in range(count):
        if gap:
            time.sleep(gap)
        times.append(time.time())
        chosen.enqueue(number)
    return [*times, time.time()]


def enqueue_bulk(count: int, task: str, batch: int) -> float:
    chosen = task_named(task)
    connection.ensure_connection()
    began = time.perf_counter()
    for first in range(0, count, batch):
        _enqueue_all(chosen, range(first, first + batch))
    return time.perf_counter() - began


def enqueue_steadily(seconds: int, per_second: int) -> float:
    """When it began."""
    task = task_named("async_job")
    connection.ensure_connection()
    began = time.time()
    for numbers in pacing.batches(began, seconds, per_second):
        _enqueue_all(task, numbers)
    return began


def resume_each(count: int) -> list[float]:
    """The time of each resume call, with one job waiting behind each pause."""
    if SYSTEM == "deck":
        who = import_string("queues.access.local_principal")()
        target = import_string("queues.db.targets.Target")("default", "default")
        controls = [import_string(f"queues.controls.pauses.{name}") for name in ("pause", "resume")]
        pause, resume = (lambda control=control: control(who, target) for control in controls)
    else:
        queue = import_string("steady_queue.models.Queue")(queue_name="default")
        pause, resume = queue.pause, queue.resume
    times = []
    for number in range(count):
        pause()
        time.sleep(0.02)
        task_named("sync_job").enqueue(number)
        time.sleep(0.1 + number / count / 10)  # Spread over a poller's whole cycle.
        times.append(time.time())
        resume()
        time.sleep(0.15)
    return times


def retry_all_failed() -> float:
    """When the preview began."""
    from queues.access import local_principal
    from queues.controls import previews, repairs
    from queues.db.targets import Target
    from queues.models import Repair, State
    from queues.repairs.matching import Filter

    who, began = local_principal(), time.time()
    wanted = Filter(Target("default", "default"), State.FAILED)
    repairs.confirm(who, "default", previews.preview_matching(who, Repair.Action.RETRY, wanted).pk)
    return began
