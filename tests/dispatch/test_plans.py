"""Hot statements read about as many rows as they change, whatever the statistics say."""

import pytest
from django.db import connection

from queues.db.queries import rows
from queues.dispatch import finish, wakeups, workers
from queues.models import State
from queues.repairs import matching
from queues.reports import http_jobs
from queues.reports import workers as reported_workers
from queues.sweep import counts
from tests.support import wait_until
from tests.support.deck import add_jobs, admin, fail, succeed, take, target

BATCH = 200
INDEX_ENTRIES_READ = """
    SELECT (sum(idx_tup_read) + (
        SELECT seq_tup_read FROM pg_stat_user_tables WHERE relname = 'deck_job'
    ))::bigint FROM pg_stat_user_indexes WHERE relname = 'deck_job'
"""


def rows_read():
    rows("SELECT pg_stat_force_next_flush()")
    return rows(INDEX_ENTRIES_READ)[0][0]


def wait_until_dead_rows_can_go():
    """While another test's transaction is open, each scan counts them again."""
    [(latest,)] = rows("SELECT pg_current_xact_id()")
    wait_until(
        lambda: rows(f"SELECT pg_snapshot_xmin(pg_current_snapshot()) > '{latest}'")[0][0], 120
    )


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
    wait_until_dead_rows_can_go()
    connection.close()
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
