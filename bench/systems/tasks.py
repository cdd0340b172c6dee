import time

from django.contrib.auth.models import User
from django.tasks import task

from bench.systems.record import ran


@task
def sync_job(number: int, padding: str = "") -> None:
    ran(number)


@task
def short_job(number: int, padding: str = "") -> None:
    ran(number)
    time.sleep(0.005)


@task
def orm_job(number: int) -> None:
    ran(number)
    User.objects.get(username="bench")


@task
def cpu_job(number: int) -> None:
    """By the thread's own clock, which stops while another has the GIL or the core."""
    ran(number)
    until = time.thread_time() + 0.005
    while time.thread_time() < until:
        sum(range(1000))
