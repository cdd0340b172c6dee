import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import psycopg
from procrastinate import PsycopgConnector
from procrastinate.contrib.django import DjangoApp

from bench.systems import django_tasks

URL = os.environ["DATABASE_URL"]
# The app of its Django integration, which treats a job's connections as Django does a request's.
# Its own pool has a connection for each job and two to spare, in place of the default four.
app = DjangoApp(connector=PsycopgConnector(conninfo=URL, min_size=12, max_size=12))
for name in ("sync_job", "orm_job"):
    app.task(name=name)(django_tasks.task_named(name).func)


async def install(password: str) -> None:
    await asyncio.to_thread(django_tasks.install, password)
    async with app.open_async():
        await app.schema_manager.apply_schema_async()


async def work(concurrency: int) -> None:
    # Sync jobs run on the loop's executor, which has only six threads on two cores.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(concurrency))
    async with app.open_async():
        await app.run_worker_async(concurrency=concurrency)


async def fill(count: int, task: str) -> None:
    async with app.open_async():
        await app.tasks[task].batch_defer_async(*({"number": number} for number in range(count)))
    with psycopg.connect(URL) as connection:
        connection.execute("ANALYZE")
