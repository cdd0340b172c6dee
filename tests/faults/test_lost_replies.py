"""The database commits, and its answer never arrives."""

import socket

import pytest
from django.db import connection

from deck.environment import database_settings
from queues.db.connections import use_own_connection
from queues.models import FinishedJob, Job
from tests.support import tasks, wait_until
from tests.support.races import in_thread


def test_a_job_runs_once_when_the_replies_to_its_claim_and_its_report_are_lost(
    proxy, worker, tmp_path
):
    log = str(tmp_path / "log")
    proxy.lose("deck_claim(", "leased")
    proxy.lose("deck_move_to_history(", "SELECT 1")
    tasks.record.enqueue(log)

    child = worker("--concurrency=1", env={"DATABASE_URL": proxy.url})
    wait_until(FinishedJob.objects.exists)
    tasks.record.enqueue(log, "the slot is free again")

    wait_until(lambda: FinishedJob.objects.count() == 2)
    assert proxy.to_lose == {}
    assert "claim_delayed" in child.output()
    child.wait_for_output("results_refused_or_repeated")
    assert tasks.lines(log) == ["ran", "the slot is free again"]
    assert set(FinishedJob.objects.values_list("state", "attempt")) == {("succeeded", 1)}


@pytest.mark.slow
def test_a_poll_whose_claim_went_unanswered_gets_that_same_job_when_repeated(proxy, server, api):
    site = server({"DATABASE_URL": proxy.url})
    first, _ = api().start(), api().start()
    worker = api("worker", url=site.url)
    worker.register()
    proxy.lose("deck_claim(", "leased")

    assert worker.poll(poll_request_id="one", status=503)["reason"] == "database_unavailable"
    task = worker.poll(poll_request_id="one")["task"]

    assert (task["activity_id"], task["attempt_number"]) == (first["activity_id"], 1)
    assert Job.objects.filter(state="running").count() == 1


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="Only Linux has this option")
def test_a_workers_connection_gives_up_on_a_vanished_host_in_any_project(proxy, monkeypatch):
    def timeouts():
        use_own_connection()
        connection.ensure_connection()
        with socket.fromfd(connection.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as s:
            options = (socket.TCP_KEEPIDLE, socket.TCP_USER_TIMEOUT)
            return [s.getsockopt(socket.IPPROTO_TCP, option) for option in options]

    projects_own = {"sslmode": "disable", "keepalives_idle": 7}
    for name, value in (database_settings(proxy.url) | {"OPTIONS": projects_own}).items():
        monkeypatch.setitem(connection.settings_dict, name, value)

    assert in_thread(timeouts).result(60) == [7, 20_000]
