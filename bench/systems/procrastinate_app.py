import os

import psycopg
from procrastinate import App, PsycopgConnector

from bench.systems.record import ran

URL = os.environ["DATABASE_URL"]
app = App(connector=PsycopgConnector(conninfo=URL, min_size=12, max_size=12))


@app.task(name="job")
def job(number: int) -> None:
    ran(number)


async def install(password: str) -> None:
    async with app.open_async():
        await app.schema_manager.apply_schema_async()


async def work(concurrency: int) -> None:
    async with app.open_async():
        await app.run_worker_async(concurrency=concurrency)


async def fill(count: int, task: str) -> None:
    async with app.open_async():
        await job.batch_defer_async(*({"number": number} for number in range(count)))
    with psycopg.connect(URL) as connection:
        connection.execute("ANALYZE")
