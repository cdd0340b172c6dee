"""A worker that announces its shutdown, and is then killed."""

from datetime import timedelta

import pytest

from queues.db import queries, transactions
from queues.dispatch import finish, workers
from queues.models import Engine, FinishedJob, Job
from queues.sweep import recovery, steps
from tests.support.deck import add_jobs, backdate, take


def register(name):
    workers.register("default", name, Engine.DJANGO, ["default"], silent_after_seconds=30)


def sweep_at(at, gap=0):
    """The jobs that are left running. Tests look ahead, since the server may just have started."""
    with transactions.short_transaction():
        queries.rows(steps.NOTE_RUN, {"step": "zombies"})
        recovery.recover_zombies(at - timedelta(seconds=gap), at)
    return Job.objects.filter(state="running").count()


def after(seconds, start):
    return start + timedelta(seconds=seconds)


@pytest.fixture
def leases():
    add_jobs(2)
    register("leaving")
    taken = take(2, worker="leaving")
    assert workers.announce_shutdown("default", "leaving")
    return taken


def test_only_its_jobs_are_zombies_after_15_silent_seconds(leases):
    add_jobs()
    register("staying")
    take(worker="staying")
    assert sweep_at(after(14, leases[0].started_at)) == 3
    assert sweep_at(after(15, queries.now())) == 1
    assert Job.objects.get().worker == "staying"
    assert {(job.error_type, job.errors[0]["message"]) for job in FinishedJob.objects.all()} == {
        (
            "zombie",
            "The worker announced that it was shutting down, and then was silent for 15 seconds.",
        )
    }


def test_a_touch_or_a_heartbeat_for_any_job_keeps_them_all(leases):
    before = queries.now()
    workers.touch("default", "leaving")
    assert sweep_at(after(15, before)) == 2
    before = queries.now()
    finish.heartbeat([(leases[0].id, leases[0].attempt)])
    assert sweep_at(after(15, before)) == 2


def test_silence_counts_from_the_end_of_a_gap_in_sweeps(leases):
    back = after(60, queries.now())
    assert [sweep_at(back, gap=60), sweep_at(after(14, back)), sweep_at(after(15, back))] == [
        2,
        2,
        0,
    ]


def test_silence_counts_from_the_start_of_the_database(leases):
    [(started,)] = queries.rows("SELECT pg_postmaster_start_time()")
    backdate("deck_job", 10**9, "heartbeat_at")
    backdate("deck_worker", 10**9, "last_seen_at")
    assert [sweep_at(after(14, started)), sweep_at(after(15, started))] == [2, 0]


def test_the_workers_page_says_so_until_a_worker_of_that_name_starts(leases, me):
    assert "Shutting down" in me.open("workers").text()
    register("leaving")
    assert "Shutting down" not in me.open("workers").text()
    assert sweep_at(after(15, queries.now())) == 2
