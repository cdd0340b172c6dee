from django.tasks import task

from bench.systems.record import ran


@task
async def async_job(number: int, padding: str = "") -> None:
    ran(number)
