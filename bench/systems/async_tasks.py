import os
from importlib import import_module

from django.contrib.auth.models import User
from django.tasks import task

from bench.systems.record import ran

if "BENCH_RECEIVERS" in os.environ:
    import_module("bench.systems.receivers")
if "BENCH_SENTRY" in os.environ:
    import_module("bench.systems.sentry").start("django")


@task
async def async_job(number: int, padding: str = "") -> None:
    ran(number)


@task
async def async_orm_job(number: int) -> None:
    ran(number)
    await User.objects.aget(username="bench")
