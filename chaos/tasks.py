"""The tasks that the run's Django workers import."""

import asyncio
import os
import time
from typing import Any

from chaos import plan
from chaos.handler import Order, recorded
from queues.tasks import task


@task(takes_context=True)
def on_thread(context: Any, order: Order) -> str:
    with recorded(order, context.attempt) as result:
        time.sleep(order["seconds"])
    return result


@task(takes_context=True)
async def on_loop(context: Any, order: Order) -> str:
    with recorded(order, context.attempt) as result:
        await asyncio.sleep(order["seconds"])
    return result


@task(takes_context=True)
def until_released(context: Any, order: Order) -> str:
    """Says which process has each attempt, and ends only when told to."""
    folder, number = plan.folder(), order["number"]
    releases = [folder / f"release-{number}", folder / f"release-{number}-{context.attempt}"]
    with recorded(order, context.attempt) as result:
        (folder / f"holding-{number}-{context.attempt}-{os.getpid()}").touch()
        while not any(release.exists() for release in releases):
            time.sleep(0.05)
    return result
