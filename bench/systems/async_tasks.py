import os
from importlib import import_module

from django.tasks import task

from bench.systems.record import ran

if "BENCH_RECEIVERS" in os.environ:
    import_module("bench.systems.receivers")


@task
async def async_job(number: int, padding: str = "") -> None:
    ran(number)
