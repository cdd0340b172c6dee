import time

from django.tasks import task

from bench.systems.record import ran


@task
def sync_job(number: int, padding: str = "") -> None:
    ran(number)


@task
def short_job(number: int, padding: str = "") -> None:
    ran(number)
    time.sleep(0.005)
