"""Polls that wait. Each asks for 60 s, so one that is answered sooner was woken."""

import json
import select
import socket
import threading
from urllib.parse import urlsplit

import pytest

from queues import asgi
from queues.api.longpoll import waker
from queues.controls import access, pauses
from queues.db.queries import rows
from queues.models import Job, Token
from tests.support import deck, wait_until
from tests.support.api import BATCH_POLL, POLL, VERSIONS
from tests.support.races import in_thread

SOON = 30


@pytest.fixture
def worker(api, site):
    worker = api("worker", url=site.url, name="fleet")
    worker.register()
    return worker


@pytest.fixture
def long_poll(site, worker):
    def long_poll(**options):
        before = site.waiting
        poll = in_thread(worker.poll, wait=60, **options)
        wait_until(lambda: site.waiting > before or poll.done())
        assert not poll.done(), poll.result()
        return poll

    return long_poll


@pytest.fixture
def no_tick(monkeypatch, site, long_poll, api):
    """Only a notification can end a wait: the tick and the follow-up checks are off."""
    monkeypatch.setattr(waker, "TICK", 3600)
    monkeypatch.setattr(waker, "FIRST_CHECK", 3600)
    api("worker").register("probe", "probe")
    probe = long_poll(name="probe", queue="probe")
    wait_until(lambda: api().start("probe") and probe.done())  # Now it is listening.


def test_a_paused_queues_poll_waits_out_its_timeout_and_answers_empty(api, site, worker):
    api().pause()
    api().start()
    poll = in_thread(worker.poll, wait=2)
    wait_until(lambda: site.waiting)
    answer = poll.result(SOON)
    assert (answer["task"], answer["poll_status"]) == (None, "empty")
    assert site.runs.count(POLL) == 1
    assert Job.objects.get().attempt == 0


def test_a_resume_wakes_a_long_poll_which_leases_the_first_attempt(api, no_tick, long_poll):
    api().pause()
    api().start()
    poll = long_poll()
    api().resume()
    assert poll.result(SOON)["task"]["attempt_number"] == 1


def test_a_namespace_resume_wakes_a_long_poll(api, no_tick, long_poll):
    pauses.pause(deck.operator, deck.target(None))
    api().start()
    poll = long_poll()
    pauses.resume(deck.operator, deck.target(None))
    assert poll.result(SOON)["task"]


def test_a_freed_slot_wakes_a_long_poll(api, no_tick, worker, long_poll):
    operator = api()
    operator.limit(max_workers=1)
    operator.start(), operator.start()
    running = worker.poll()["task"]
    poll = long_poll()
    worker.report(running, "complete")
    assert poll.result(SOON)["task"]


def test_a_revoked_token_ends_its_long_poll(no_tick, long_poll):
    poll = long_poll(status=401)
    access.revoke_token(deck.admin, "fleet")
    assert poll.result(SOON)["reason"] == "unauthorized"


def test_a_build_drain_ends_a_long_poll(api, no_tick, long_poll):
    poll = long_poll(status=409)
    api().send_to("/api/task-queues/default/build-ids/drain", build_id=None)
    assert poll.result(SOON)["reason"] == "worker_draining"


def test_a_pauses_expiry_wakes_a_long_poll_with_no_sweep(api, worker):
    api().start()
    [hold] = api().pause(duration_seconds=1)["holds"]
    assert worker.poll(wait=60)["server_time"] >= hold["deadline"]


def test_an_expired_token_and_a_goodbye_end_long_polls(api, long_poll):
    gone = long_poll(status=412)
    api("worker").call("DELETE", "/api/worker/registrations/w")
    assert gone.result(SOON)["reason"] == "worker_not_registered"

    api("worker").register()
    expired = long_poll(status=401)
    Token.objects.filter(name="fleet").update(expires_at="2020-01-01T00:00Z")
    assert expired.result(SOON)["reason"] == "unauthorized"


def test_many_polls_wait_with_no_thread_each_and_one_job_wakes_one(api, site, worker):
    threads = threading.active_count()
    sockets = [raw_poll(site, worker) for _ in range(40)]
    wait_until(lambda: site.waiting == 40)
    wait_until(lambda: threading.active_count() <= threads + 4)

    api().start()
    assert b'"poll_status":"leased"' in read_first_answer(sockets)
    assert (site.waiting, site.runs.count(POLL)) == (39, 41)
    for one in sockets:
        one.close()


def test_jobs_wake_only_as_many_batch_polls_as_they_fill(api, site, worker):
    api().pause()
    for _ in range(5):
        api().start()
    polls = []
    for _ in range(4):
        polls.append(in_thread(worker.poll_batch, 3, wait=60))
        wait_until(lambda: site.waiting == len(polls))

    api().resume()

    assert sum(len(poll.result(SOON)["tasks"]) for poll in polls[:2]) == 5
    assert (site.waiting, site.runs.count(BATCH_POLL)) == (2, 6)
    asgi.end_long_polls()
    assert [poll.result(SOON)["tasks"] for poll in polls[2:]] == [[], []]


def test_a_client_that_hung_up_claims_nothing(api, site, worker):
    with raw_poll(site, worker):
        wait_until(lambda: site.waiting)
    wait_until(lambda: not site.waiting)
    api().start()
    assert worker.poll()["task"]["attempt_number"] == 1


def test_a_repeated_poll_gets_the_lease_that_its_lost_copy_wins_later(api, long_poll):
    lost, repeat = long_poll(poll_request_id="one"), long_poll(poll_request_id="one")
    api().start()
    assert repeat.result(SOON)["task"] == lost.result(SOON)["task"] is not None


def test_a_shutdown_answers_long_polls_and_lets_no_more_wait(worker, long_poll):
    poll = long_poll()
    asgi.end_long_polls()
    assert poll.result(SOON)["poll_status"] == "empty"
    assert in_thread(worker.poll, wait=60).result(SOON)["poll_status"] == "empty"


def test_long_polls_outlast_the_loss_of_their_database_connections(api, long_poll):
    poll = long_poll()
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    wait_until(lambda: len(rows(f"SELECT 1 {others} AND query ~ 'LISTEN|deck_ready'")) >= 2)
    rows(f"SELECT pg_terminate_backend(pid) {others}")
    api().start()
    assert poll.result(SOON)["task"]


@pytest.mark.slow
def test_a_pause_outlasts_a_restart_and_its_resume_wakes_another_process(api, server):
    first, second = server(), server()
    operator, worker = api(url=first.url), api("worker", url=second.url)
    operator.pause("a/limits")
    operator.start("a/limits")
    worker.register(queue="a/limits")
    first.stop()
    first.start()
    assert operator.read("/api/task-queues/a%2Flimits")["activity_dispatch"]["paused"]
    assert worker.poll(queue="a/limits", wait=1)["task"] is None

    poll = in_thread(worker.poll, queue="a/limits", wait=60)
    assert worker.poll(queue="a/limits", wait=1)["task"] is None
    operator.resume("a/limits")
    assert poll.result(SOON)["task"]["attempt_number"] == 1

    last = in_thread(worker.poll, queue="a/limits", wait=60)
    assert worker.poll(queue="a/limits", wait=1)["task"] is None
    second.stop()
    assert last.result(SOON)["poll_status"] == "empty"


def raw_poll(site, worker):
    body = json.dumps({"worker_id": "w", "task_queue": "default", "timeout_seconds": 60})
    headers = {"Host": "localhost", "Authorization": f"Bearer {worker.token}", **VERSIONS}
    headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
    lines = [f"POST {POLL} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    connection = socket.create_connection(("127.0.0.1", urlsplit(site.url).port), timeout=SOON)
    connection.sendall("\r\n".join([*lines, "", body]).encode())
    return connection


def read_first_answer(sockets):
    [ready] = select.select(sockets, [], [], SOON)[0]
    answer = b""
    while not answer.endswith(b"}}\r\n0\r\n\r\n") and not answer.endswith(b"}}"):
        answer += ready.recv(65536)
    return answer
