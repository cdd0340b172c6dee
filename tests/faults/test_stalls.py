"""Transactions that a stall catches half way."""

import psycopg
import pytest
from django.db import OperationalError, connection

from deck.pooled import probing
from queues.controls.pauses import pause
from queues.db.queries import rows
from queues.db.transactions import short_transaction
from queues.models import FinishedJob, Job, Pause
from queues.sweep import steps
from tests.support import wait_until
from tests.support.deck import add_jobs, backdate, operator, target
from tests.support.races import connect, uncommitted_claim

[ZOMBIES] = [step for step in steps.STEPS if step.name == "zombies"]


def test_a_claim_that_commits_after_a_stall_gets_a_whole_timeout_and_no_more():
    add_jobs()
    steps.run_step(ZOMBIES)
    with uncommitted_claim():
        backdate("deck_sweep", 400, "ran_at")
        steps.run_step(ZOMBIES)
    backdate("deck_job", 400, "lease_expires_at")

    steps.run_step(ZOMBIES)
    assert Job.objects.get().state == "running"

    backdate("deck_sweep", 301, "gap_began_at", "gap_ended_at")
    steps.run_step(ZOMBIES)
    assert FinishedJob.objects.get().error_type == "zombie"


def test_a_control_that_was_frozen_for_too_long_changes_nothing_and_reads_as_an_outage():
    with connect() as watcher, pytest.raises(OperationalError), short_transaction():
        watcher.autocommit = True
        pause(operator, target())
        [(pid,)] = rows("SELECT pg_backend_pid()")
        rows("SET LOCAL idle_in_transaction_session_timeout = 1")
        session = "SELECT FROM pg_stat_activity WHERE pid = %s"
        wait_until(lambda: not watcher.execute(session, [pid]).rowcount)
        rows("SELECT 1")

    connection.close()
    assert not Pause.objects.exists()


def test_a_slow_query_is_not_taken_for_a_frozen_database(database_url, monkeypatch):
    probes, connect = [], psycopg.connect
    monkeypatch.setattr(probing, "SILENCE_SECONDS", 0.1)
    monkeypatch.setattr(probing, "PROBE_SECONDS", 60)
    monkeypatch.setattr(psycopg, "connect", lambda *a, **k: probes.append(a) or connect(*a, **k))

    with probing.ProbingConnection.connect(database_url) as slow:
        wait_until(lambda: slow.execute("SELECT pg_sleep(0.5)").fetchone() and probes)
        assert slow.execute("SELECT 1").fetchone() == (1,)
