"""Imported by a real worker: tasks that query once, and that show what a job inherits."""

import asyncio
import time

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.cache import caches
from django.db import connection

from queues.models import Namespace
from queues.tasks import task
from tests.support import tasks


@task
def query(seconds):
    count = Namespace.objects.count()
    time.sleep(seconds)
    return count


@task
async def async_query(seconds):
    count = await Namespace.objects.acount()
    await asyncio.sleep(seconds)
    return count


@task
async def query_on_shared_threads():
    count = sync_to_async(Namespace.objects.count, thread_sensitive=False)
    return await asyncio.gather(*(count() for _ in range(4)))


@task
def queries_logged():
    settings.DEBUG = True
    Namespace.objects.count()
    return len(connection.queries)


@task
def use_the_cache(log):
    caches["default"].close = lambda: tasks.note(log, "closed")


@task
async def async_use_the_cache(log):
    use_the_cache.func(log)
