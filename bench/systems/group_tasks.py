"""One handler, limited to one job at a time in each group, as each system's manual does it."""

import os
import time
from typing import Any

from django.tasks import task

from bench.systems.record import ended, ran


def _key(number: int, group: int) -> str:
    return f"customer:{group}"


def limited(handler: Any) -> Any:
    """The peers' locks expire after 3 minutes by default, which is longer than a trial."""
    match os.environ["BENCH_SYSTEM"]:
        case "dj-queue":
            from dj_queue.api import concurrency

            return task(concurrency(key="customer:{group}", limit=1, on_conflict="block")(handler))
        case "steady-queue":
            from steady_queue.concurrency import limits_concurrency

            return limits_concurrency(key=_key, to=1)(task(handler))
        case _:
            from queues.tasks import task as deck_task

            return deck_task(group=_key, group_limit=1)(handler)


@limited
def group_job(number: int, group: int) -> None:
    ran(number)
    time.sleep(0.001)  # Lets other threads run, so that a broken limit shows as an overlap.
    ended(number)
