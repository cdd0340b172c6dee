"""Recurring tasks for a real worker. None is ever due by itself while a test runs."""

from datetime import timedelta

from queues.tasks import task

RARELY = "0 3 29 2 *"


@task(
    schedule=RARELY,
    time_zone="Europe/Berlin",
    queue_name="reports",
    priority=5,
    start_to_close=timedelta(minutes=5),
    max_attempts=2,
    backoff=timedelta(seconds=3),
    unique=True,
    group=lambda region: f"report:{region}",
    group_limit=1,
)
def report(region="eu"):
    return region
