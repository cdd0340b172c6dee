"""Tasks for real workers. Those given a `log` path append a line to it as they start."""

import asyncio
import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from asgiref.sync import sync_to_async
from django.db import connection, transaction

from queues.tasks import report_progress, stop_requested, task


def note(log, line):
    with open(log, "a") as file:
        file.write(f"{line}\n")


def lines(log):
    return Path(log).read_text().splitlines() if Path(log).exists() else []


@task
def echo(*args, **kwargs):
    return [args, kwargs]


@task
async def async_echo(value):
    await asyncio.sleep(0)
    return value


@task
def record(log, line="ran", seconds=0):
    note(log, line)
    time.sleep(seconds)


@task
def block(log, release):
    """Runs until the file `release` exists."""
    note(log, os.getpid())
    while not os.path.exists(release):
        time.sleep(0.02)
    return "released"


@task
def count_in_a_transaction(release):
    with transaction.atomic():
        connection.cursor().execute("SELECT 1")
        for row in range(1, 251):
            report_progress(row, 1000, f"row {row}")
        while not os.path.exists(release):
            time.sleep(0.02)


@task
async def count_on_the_loop(release):
    report_progress(1)
    await sync_to_async(report_progress)(7)
    while not os.path.exists(release):
        await asyncio.sleep(0.02)


@task(takes_context=True)
def fail_first(context, times):
    if context.attempt <= times:
        raise ValueError(f"attempt {context.attempt}")
    return [context.attempt, context.task_result.id]


@task
def until_stopped(log):
    note(log, "started")
    while not (reason := stop_requested()):
        time.sleep(0.02)
    note(log, reason)


@task
async def until_cancelled(log):
    note(log, "started")
    with suppress(asyncio.CancelledError):
        await asyncio.sleep(600)


@task(start_to_close=timedelta(seconds=1))
async def overrun(log):
    try:
        await asyncio.sleep(600)
    finally:
        note(log, stop_requested())


@task
async def hog_the_loop(log, seconds):
    note(log, "started")
    time.sleep(seconds)


@task
def misbehave(how):
    match how:
        case "exit":
            raise SystemExit(3)
        case "interrupt":
            raise KeyboardInterrupt
        case "unserialisable":
            return object()
        case "nul":
            raise ValueError("a\x00b\ud800")
        case "unprintable":
            raise type("Unprintable", (Exception,), {"__str__": lambda self: 1 / 0})
        case "unformattable":
            raise type("Lookup", (Exception,), {"__getattr__": lambda self, name: {}[name]})
        case "huge":
            return "x" * 9_000_000
        case "open transaction":
            connection.cursor().execute("BEGIN; DELETE FROM deck_namespace")
        case "open atomic block":
            transaction.atomic().__enter__()
            connection.cursor().execute("DELETE FROM deck_namespace")
        case "broken connection":
            connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")
    return None


@task
async def async_misbehave(how):
    raised = {"exit": SystemExit, "interrupt": KeyboardInterrupt, "cancel": asyncio.CancelledError}
    if how in raised:
        raise raised[how]
    await sync_to_async(misbehave.func)(how)


@task
def count_namespaces():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM deck_namespace")
        return cursor.fetchone()[0]


def not_a_task(log):
    note(log, "ran")


@task(group=lambda group: group, group_limit=1)
def in_group(log, group, number):
    note(log, f"{group} {number} began")
    note(log, f"{group} {number} ended")


@task(max_attempts=3, backoff=timedelta(0), retry_on=OSError)
async def async_retried_once(log):
    note(log, "ran")
    raise ConnectionError if len(lines(log)) == 1 else KeyError
