"""Tasks that crash, hang and snooze. Each notes its start in the file `log`."""

import asyncio
import ctypes
import multiprocessing
import os
import resource
import subprocess
import time
from contextlib import suppress
from datetime import timedelta

from django.db import Error, connection

from queues.tasks import Snooze, shutting_down, stop_requested, task
from tests.support.tasks import lines, note

SECOND = timedelta(seconds=1)
SLEEPING = """
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'
"""
kept = []


def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.02)


@task
def neighbour(log, name, release):
    print(f"{name} is running")
    note(log, f"{name} {os.getpid()}")
    wait_for(release)


@task
def segfault(log, after_lines=0):
    note(log, f"segfault {os.getpid()}")
    while len(lines(log)) < after_lines:
        time.sleep(0.02)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


@task(start_to_close=SECOND)
def sleep_for_ever(log):
    note(log, f"sleeper {os.getpid()}")
    time.sleep(3600)


@task
async def sleep_on_a_shared_thread(log):
    await asyncio.to_thread(sleep_for_ever.func, log)


@task
def wait_for_a_subprocess(log):
    child = subprocess.Popen(["sleep", "3600"])
    note(log, f"subprocess {child.pid}")
    child.wait()


@task
def sleep_in_the_database(log):
    note(log, f"query {os.getpid()}")
    with suppress(Error), connection.cursor() as cursor:
        cursor.execute("SELECT pg_sleep(3600)")
    time.sleep(3600)


@task
def freeze(log, go, seconds=3600):
    """Keeps the GIL as an endless regex does, but with no use of a processor."""
    note(log, f"frozen {os.getpid()}")
    wait_for(go)
    ctypes.PyDLL(None).sleep(seconds)


@task
async def block_the_loop(log, release):
    note(log, f"blocker {os.getpid()}")
    wait_for(release)


@task(takes_context=True)
def save_place_at_shutdown(context, log):
    note(log, f"attempt {context.attempt}")
    if len(lines(log)) > 1:
        return context.attempt
    while not shutting_down():
        time.sleep(0.02)
    note(log, f"stop {stop_requested()}")
    raise Snooze


@task
async def snooze_once(log, seconds):
    note(log, time.time())
    if len(lines(log)) == 1:
        raise Snooze(timedelta(seconds=seconds))


@task
def give_up_on_a_pool():
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        suppress(multiprocessing.TimeoutError),
    ):
        pool.apply(os.getpid)
        pool.apply_async(time.sleep, [3600]).get(timeout=0.2)
    return "gave up"


@task
def pid(megabytes=0):
    kept.append(b"x" * megabytes * 1_000_000)
    return os.getpid()


@task
def fan_out(jobs):
    for _ in range(jobs):
        pid.enqueue()


@task
def fail_at_length(size):
    raise ValueError("first line\nsecond" + "x" * size)
