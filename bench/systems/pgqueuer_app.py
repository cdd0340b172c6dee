import asyncio
import os
import time
from importlib import import_module
from urllib.parse import unquote, urlsplit

import asyncpg
from pgqueuer import AsyncpgDriver, Job, Queries, QueueManager

from bench.systems import pacing
from bench.systems.record import ran

if "BENCH_SENTRY" in os.environ:
    import_module("bench.systems.sentry").start("asyncpg")


async def _connect() -> tuple[asyncpg.Connection, Queries]:
    url = urlsplit(os.environ["DATABASE_URL"])
    host = unquote(url.netloc.rpartition("@")[2].rpartition(":")[0])
    connection = await asyncpg.connect(
        host=host, port=url.port, user=url.username, password=url.password, database=url.path[1:]
    )
    return connection, Queries(AsyncpgDriver(connection))


async def _enqueue_all(queries: Queries, numbers: range, padding: bytes = b"") -> None:
    payloads = [b"%d %s" % (number, padding) for number in numbers]
    await queries.enqueue(["job"] * len(numbers), payloads, [0] * len(numbers))


async def install(password: str) -> None:
    _, queries = await _connect()
    await queries.install()  # Durable by default, as Deck's tables are.
    await queries.optimize_autovacuum()  # `pgq autovac`: the settings that it recommends.


async def work(concurrency: int) -> None:
    manager = QueueManager((await _connect())[1])

    @manager.entrypoint("job")
    async def job(job: Job) -> None:
        ran(int(job.payload[:12].split()[0]))

    await manager.run(batch_size=concurrency)


async def fill(count: int, task: str, padding: int = 0) -> None:
    connection, queries = await _connect()
    batch = 200 if padding else 5000
    text = os.urandom(padding // 2).hex().encode()
    async with connection.transaction():
        for first in range(0, count, batch):
            await _enqueue_all(queries, range(first, min(first + batch, count)), text)
        await connection.execute("ANALYZE")


async def enqueue_each(count: int, task: str, gap: float = 0) -> list[float]:
    (_, queries), times = await _connect(), []
    for number in range(count):
        if gap:
            await asyncio.sleep(gap)
        times.append(time.time())
        await queries.enqueue("job", b"%d" % number)
    return [*times, time.time()]


async def enqueue_bulk(count: int, task: str, batch: int) -> float:
    _, queries = await _connect()
    began = time.perf_counter()
    for first in range(0, count, batch):
        await _enqueue_all(queries, range(first, first + batch))
    return time.perf_counter() - began


async def enqueue_steadily(seconds: int, per_second: int) -> float:
    (_, queries), began = await _connect(), time.time()
    for numbers in pacing.batches(began, seconds, per_second):
        await _enqueue_all(queries, numbers)
    return began
