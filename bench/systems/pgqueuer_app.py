import asyncio
import os
import time
from urllib.parse import unquote, urlsplit

import asyncpg
from pgqueuer import AsyncpgDriver, Job, Queries, QueueManager

from bench.systems.record import ran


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
    await (await _connect())[1].install()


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


async def enqueue_each(count: int, gap: float = 0) -> list[float]:
    (_, queries), times = await _connect(), []
    for number in range(count):
        if gap:
            await asyncio.sleep(gap)
        times.append(time.time())
        await queries.enqueue("job", b"%d" % number)
    return [*times, time.time()]


async def enqueue_bulk(count: int, batch: int) -> float:
    _, queries = await _connect()
    began = time.perf_counter()
    for first in range(0, count, batch):
        await _enqueue_all(queries, range(first, first + batch))
    return time.perf_counter() - began
