"""Times at the edge of Python's range, and rows that cannot be read at all."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.urls import reverse

from queues.db.queries import rows
from queues.dispatch import workers
from queues.dispatch.claim import Claimer, claim
from queues.models import Engine, FinishedJob, Job
from queues.sweep import steps
from queues.tasks.testing import run_jobs
from tests.support import tasks
from tests.support.deck import add_jobs

FIRST = datetime.min.replace(tzinfo=ZoneInfo("Europe/Berlin"))
LAST = datetime.max.replace(tzinfo=ZoneInfo("America/Los_Angeles"))


def test_the_earliest_time_runs_now_beside_ordinary_jobs():
    odd = tasks.echo.using(run_after=FIRST).enqueue()
    for _ in range(4):
        tasks.echo.enqueue()
    assert [result.status for result in run_jobs()] == ["SUCCESSFUL"] * 5
    odd.refresh()
    assert odd.task.run_after.year == 1


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Los_Angeles"])
def test_no_such_job_stops_the_sweep_or_a_page(client, make_user, settings, zone):
    settings.TIME_ZONE = zone
    client.force_login(make_user("admin"))
    options = {"schedule_to_start": 1e6, "schedule_to_close": 1e8}
    [early], [late] = (add_jobs(run_after=at.isoformat(), options=options) for at in (FIRST, LAST))

    def pages(*states):
        steps.run_all()
        assert client.get(reverse("queues:overview")).status_code == 200
        for job, state in zip((early, late), states, strict=True):
            url = reverse("queues:job", args=[job])
            assert client.get(url).status_code == 200
            assert url in client.get(reverse("queues:jobs"), {"state": state}).text

    pages("waiting", "scheduled")
    rows("UPDATE deck_job SET cancel_requested = true, overdue_at = now()")
    pages("cancelled", "cancelled")


@pytest.mark.parametrize("engine", [Engine.DJANGO, Engine.HTTP])
def test_a_lease_that_cannot_be_read_fails_alone_with_the_cause(engine):
    jobs = add_jobs(3, engine=engine)
    rows("UPDATE deck_job SET enqueued_at = '-infinity' WHERE id = %s", [jobs[1]])
    if engine == Engine.HTTP:
        workers.register("default", "worker", engine, ["default"], silent_after_seconds=60)
    leases = claim(Claimer("default", engine, "worker"), "default", 3).leases
    assert [lease.id for lease in leases] == jobs[::2]
    assert Job.objects.count() == 2
    [[error]] = FinishedJob.objects.values_list("errors", flat=True)
    assert "cannot be read" in error["message"]
    assert "timestamp too small" in error["message"]
