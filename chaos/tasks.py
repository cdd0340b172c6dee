"""The tasks that the run's Django workers import."""

import asyncio
import ctypes
import os
import resource
import signal
import time
from datetime import timedelta
from typing import Any

from chaos import plan
from chaos.handler import Order, note, recorded
from queues.tasks import Snooze, shutting_down, task
from queues.tasks.declared import AnyTask

DEADLINE = timedelta(seconds=1)
BLOCK_SECONDS = 4
OUTLAST_SECONDS = 14


def _sleep(context: Any, order: Order) -> str:
    with recorded(order, context.attempt) as result:
        time.sleep(order["seconds"])
    return result


async def _sleep_async(context: Any, order: Order) -> str:
    with recorded(order, context.attempt) as result:
        await asyncio.sleep(order["seconds"])
    return result


@task(takes_context=True)
def on_thread(context: Any, order: Order) -> str:
    return _sleep(context, order)


@task(takes_context=True)
async def on_loop(context: Any, order: Order) -> str:
    return await _sleep_async(context, order)


PLAIN: list[AnyTask] = [on_thread, on_loop]


def _group(order: Order) -> str:
    return order["group"]


@task(takes_context=True, group=_group, group_limit=1)
def one_at_a_time(context: Any, order: Order) -> str:
    return _sleep(context, order)


@task(takes_context=True, group=_group, group_limit=2)
async def two_at_a_time(context: Any, order: Order) -> str:
    return await _sleep_async(context, order)


BY_GROUP_LIMIT: dict[int, AnyTask] = {1: one_at_a_time, 2: two_at_a_time}


@task(takes_context=True, group=_group)
def calls_vendor(context: Any, order: Order) -> str:
    return _sleep(context, order)


@task(takes_context=True, group=_group, group_limit=4)
async def calls_partner(context: Any, order: Order) -> str:
    return await _sleep_async(context, order)


FOR_TENANTS: list[AnyTask] = [calls_vendor, calls_partner]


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


@task(takes_context=True)
def snoozing(context: Any, order: Order) -> str:
    """Snoozes on its first run, every other job with no delay, and again at each shutdown."""
    number = order["number"]
    with recorded(order, context.attempt) as result:
        time.sleep(order["seconds"])
        if _is_first_run(order) or shutting_down():
            note(number, context.attempt, "snoozed")
            raise Snooze(timedelta(seconds=number % 2))
    return result


@task(takes_context=True)
async def blocking(context: Any, order: Order) -> str:
    """Keeps the event loop from the jobs that were claimed with it."""
    with recorded(order, context.attempt) as result:
        time.sleep(BLOCK_SECONDS)
    return result


@task(takes_context=True)
def crashing(context: Any, order: Order) -> None:
    with recorded(order, context.attempt):
        note(order["number"], context.attempt, "crashing")
        time.sleep(0.2)  # For its neighbours to begin.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.raise_signal(signal.SIGSEGV)


@task(takes_context=True, start_to_close=DEADLINE)
def hanging(context: Any, order: Order) -> str:
    """Its first run never ends, and keeps saying so."""
    with recorded(order, context.attempt) as result:
        stuck = _is_first_run(order)
        while stuck:
            note(order["number"], context.attempt, "hanging")
            time.sleep(0.1)
    return result


@task(takes_context=True)
def outlasting(context: Any, order: Order) -> str:
    """Is still at work when a hung neighbour has had its 10 s, so the kill must wait for it."""
    with recorded(order, context.attempt) as result:
        time.sleep(OUTLAST_SECONDS if _is_first_run(order) else 0)
    return result


@task(takes_context=True, start_to_close=DEADLINE)
def freezing(context: Any, order: Order) -> str:
    """Its first run keeps the GIL for ever, as a bad regex would, but uses no processor."""
    with recorded(order, context.attempt) as result:
        stuck = _is_first_run(order)
        while stuck:
            note(order["number"], context.attempt, "freezing")
            ctypes.PyDLL(None).pause()
    return result


def _is_first_run(order: Order) -> bool:
    """That may not be its first attempt, which a kill can spend before the code begins."""
    mark = plan.folder() / f"ran-{order['number']}"
    first = not mark.exists()
    mark.touch()
    return first
