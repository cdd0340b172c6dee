"""The stand-alone site runs API requests on threads that it keeps."""

import asyncio
import threading

import httpx
import pytest
from django.core.signals import request_started
from django.db import connection

from deck import request_threads
from queues.api.requests import LARGEST_BODY
from tests.support import wait_until
from tests.support.api import VERSIONS, queue_path
from tests.support.races import connect


@pytest.fixture
def client(make_token):
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(request_threads.with_request_threads(None)),
        base_url="http://testserver",
        headers=VERSIONS | {"Authorization": f"Bearer {make_token()}"},
    )


@pytest.fixture
def threads():
    """The thread of each request so far."""
    seen = []

    def note(**_):
        seen.append(threading.current_thread())

    request_started.connect(note)
    yield seen
    request_started.disconnect(note)


def test_requests_in_turn_share_a_thread_and_keep_their_names_and_bodies(client, threads):
    async def chunks(*parts):
        for part in parts:
            yield part

    async def ask():
        path = queue_path("я/limits", "/activity-dispatch/pause")
        json = {"Content-Type": "application/json"}
        return [
            await client.post(path, content=chunks(b'{"reason":', b'"why"}'), headers=json),
            await client.post(path, content=chunks(b" " * LARGEST_BODY, b"{}"), headers=json),
            await client.get("/api/task-queues?namespace=other"),
            await client.get("/api/task-queues", headers={"X_Namespace": "other"}),
        ]

    answers = asyncio.run(ask())
    assert [answer.status_code for answer in answers] == [200, 413, 404, 200]
    paused = answers[0].json()
    assert (paused["task_queue"], paused["activity_dispatch"]["reason"]) == ("я/limits", "why")
    assert (len(threads), len(set(threads))) == (4, 1)


def test_a_probe_passes_stuck_requests_whose_spare_threads_then_end(client, threads, monkeypatch):
    monkeypatch.setattr(request_threads, "MOST_IDLE_THREADS", 1)

    async def ask():
        with connect() as rival:
            rival.execute("LOCK deck_token")
            stuck = [asyncio.create_task(client.get("/api/task-queues")) for _ in range(3)]
            await asyncio.to_thread(wait_until, lambda: len(threads) == 3)
            assert (await client.get("/api/health")).status_code == 200
            assert not any(request.done() for request in stuck)
        return await asyncio.gather(*stuck)

    assert [answer.status_code for answer in asyncio.run(ask())] == [200] * 3
    wait_until(lambda: sum(thread.is_alive() for thread in threads) == 1)


def test_the_version_and_the_token_take_one_round_trip(api):
    caller = api()
    caller.read("/api/cluster/info")  # The first use of a token is noted.
    sent = []

    def note(execute, sql, *rest):
        sent.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        caller.read("/api/cluster/info")
    [only] = sent
    assert "deck_require_schema" in only and "deck_token" in only
