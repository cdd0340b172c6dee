"""Deck and the Django peers, all through Django's tasks framework."""

import os
import time
from collections.abc import Iterable
from typing import Any

import django
from django.core.management import call_command
from django.db import connection, transaction
from django.utils.module_loading import import_string

django.setup()

SYSTEM = os.environ["BENCH_SYSTEM"]


def _task(name: str) -> Any:
    module = "async_tasks" if name == "async_job" else "tasks"
    return import_string(f"bench.systems.{module}.{name}")


def _enqueue_all(task: Any, numbers: Iterable[int], padding: str = "") -> None:
    calls = [(task, [number, padding] if padding else [number], {}) for number in numbers]
    if SYSTEM == "deck":
        import_string("queues.tasks.enqueue_many")(calls)
    elif SYSTEM == "dj-queue":
        task.get_backend().enqueue_all(calls)
    else:
        for _, args, _ in calls:
            task.enqueue(*args)


def install(password: str) -> None:
    call_command("migrate", verbosity=0)
    users = import_string("django.contrib.auth.models.User").objects
    users.create_superuser("bench", password=password)


def work(concurrency: int) -> None:
    """The peers' threads are in their settings, and Deck has its own command."""
    _task("sync_job")
    if SYSTEM == "django-tasks-db":
        call_command("db_worker", "--no-startup-delay", interval=0.1, verbosity=0)
    else:
        call_command(SYSTEM.replace("-", "_"))


def fill(count: int, task: str, analyse: bool = True, queues: int = 0, padding: int = 0) -> None:
    """One transaction, so that the whole backlog appears at once."""
    with transaction.atomic():
        for index in range(queues or 1):
            chosen = _task(task).using(queue_name=f"queue-{index}" if queues else "default")
            _enqueue_all(chosen, range(index, count, queues or 1), os.urandom(padding // 2).hex())
        if analyse:
            connection.cursor().execute("ANALYZE")


def enqueue_each(count: int, gap: float = 0) -> list[float]:
    """The time of each call, and of the end."""
    task, times = _task("sync_job"), []
    connection.ensure_connection()
    for number in range(count):
        if gap:
            time.sleep(gap)
        times.append(time.time())
        task.enqueue(number)
    return [*times, time.time()]


def enqueue_bulk(count: int, batch: int) -> float:
    task = _task("sync_job")
    connection.ensure_connection()
    began = time.perf_counter()
    for first in range(0, count, batch):
        _enqueue_all(task, range(first, first + batch))
    return time.perf_counter() - began


def enqueue_steadily(seconds: int, per_second: int) -> int:
    task, began, batch = _task("async_job"), time.monotonic(), per_second // 20
    for step in range(seconds * 20):
        time.sleep(max(0, began + step / 20 - time.monotonic()))
        _enqueue_all(task, range(step * batch, (step + 1) * batch))
    return seconds * 20 * batch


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
        _task("sync_job").enqueue(number)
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
