"""Only Deck's backend acts on `unique`."""

from bench.systems.record import ran
from queues.tasks import task


@task(unique=True)
async def unique_job(number: int, padding: str = "") -> None:
    ran(number)
