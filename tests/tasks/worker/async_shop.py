"""Imported by a real worker: async tasks, and receivers that do as a job's keywords say."""

import asyncio
import sys
import threading
from contextlib import suppress
from contextvars import ContextVar

from asgiref.sync import sync_to_async
from django.db import connection

from queues.tasks import task
from queues.tasks.compat import task_finished, task_started
from tests.support import tasks

tag = ContextVar("tag", default=None)
barriers = {}

ACTIONS = {
    "block": tasks.block.func,
    "misbehave": tasks.misbehave.func,
    "count": lambda log: tasks.note(log, tasks.count_namespaces.func()),
    "tag": tag.set,
    "report": lambda log: tasks.note(log, f"{sys.exc_info()[1]!r} {tag.get()}"),
}


def receiver(signal, task_result, **kwargs):
    if order := task_result.kwargs.get("started" if signal is task_started else "finished"):
        ACTIONS[order[0]](*order[1:])


task_started.connect(receiver)
task_finished.connect(receiver)


@task
async def obey(started=None, finished=None, fail=False):
    if fail:
        raise ValueError(tag.get())
    return tag.get()


def identify():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return [threading.get_ident(), cursor.fetchone()[0]]


@task
async def query():
    return await sync_to_async(identify)()


@task
async def query_together(jobs):
    first = await query.func()
    await barriers.setdefault(jobs, asyncio.Barrier(jobs)).wait()
    assert await query.func() == first
    return first


left_behind = []


@task
async def leave_a_query_behind():
    async def later():
        await released.wait()
        return await query.func()

    released = asyncio.Event()
    left_behind.append((released, asyncio.create_task(later())))
    return await query.func()


@task
async def query_beside_what_was_left():
    released, later = left_behind.pop()
    own = await query.func()
    released.set()
    return [own, await later]


@task
async def swap_tenant(tenant):
    def swap():
        before, connection.tenant = getattr(connection, "tenant", None), tenant
        return before

    return await sync_to_async(swap)()


@task
async def query_after_a_timeout():
    """Its thread first connects when the task has given up waiting for it."""
    loop, gave_up = asyncio.get_running_loop(), threading.Event()

    def late():
        loop.call_soon_threadsafe(timeout.reschedule, 0)
        gave_up.wait()
        identify()

    with suppress(TimeoutError):
        async with asyncio.timeout(None) as timeout:
            await sync_to_async(late)()
    loop.call_soon(gave_up.set)
