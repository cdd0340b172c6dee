"""Hot statements read about as many rows as they change, whatever the statistics say."""

import pytest

from queues.db.queries import rows
from queues.dispatch import finish, wakeups, workers
from queues.models import State
from queues.repairs import matching
from queues.reports import http_jobs
from queues.reports import workers as reported_workers
from queues.sweep import counts
from tests.support.deck import (
    add_jobs,
    admin,
    crash,
    fail,
    give_back,
    snooze,
    succeed,
    take,
    target,
)
from tests.support.plans import forget_plans, rows_read

BATCH = 200


def steps():
    """Each hot step in turn, by name."""
    won, lost = take(BATCH), take(BATCH)
    yield "claim"
    assert len(finish.heartbeat((lease.id, lease.attempt) for lease in won)) == len(won)
    yield "heartbeat"
    succeed(*won)
    yield "succeed"
    fail(*lost[::2])
    yield "fail"
    snooze(*lost[1::4])
    yield "snooze"
    give_back(*lost[3::8])
    yield "give back"
    crash(*lost[7::8][:2])
    wakeups.alone_ready("default", ["default"])
    take(1, alone=True)
    yield "alone"
    workers.leases_of("default", "worker")
    yield "leases of a worker"
    wakeups.readiness([{"namespace": "default", "queue": "default", "engine": "django", "most": 1}])
    yield "readiness"
    matching.find(matching.Filter(target(), State.WAITING), 50, 1000)
    yield "list"
    http_jobs.running(admin, target())
    reported_workers.longest_silence(admin, target())
    yield "running"
    workers.deregister("default", "other")
    yield "deregister"
    assert not counts.has_live_jobs("unused")
    yield "delete a namespace"


@pytest.mark.usefixtures("no_statistics")
@pytest.mark.parametrize(
    "analysed", ["never", "when empty", "when full", "when emptied", "when all ran"]
)
@pytest.mark.parametrize("attempts", [1, 2])
def test_no_step_reads_the_backlog_or_every_running_job_for_each_job(analysed, attempts):
    options = {"max_attempts": attempts}
    if analysed == "when emptied":
        add_jobs(3000)
        succeed(*take(3000))
    if analysed == "when all ran":
        add_jobs(50)
        take(50)
    if analysed in ("when empty", "when emptied", "when all ran"):
        rows("ANALYZE deck_job")
    forget_plans()
    add_jobs(2 * BATCH if analysed == "when empty" else 2, options=options)
    list(steps())  # A function keeps the plans of its first call.
    add_jobs(8000, options=options)
    if analysed == "when full":
        rows("ANALYZE deck_job")

    read, before = {}, rows_read()
    for step in steps():
        read[step], before = rows_read() - before, rows_read()
    assert read["claim"] >= 2 * BATCH
    assert max(read.values()) < 15 * BATCH, read
