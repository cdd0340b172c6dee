"""The site's ASGI handler, with views made for the purpose."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from asgiref.sync import sync_to_async
from django.core.signals import request_finished
from django.db import connections
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path
from django.utils import timezone

from deck.handler import MOST_IDLE_THREADS, OneThreadHandler
from tests.support import wait_until


@pytest.fixture
def serving(settings):
    def serving(view):
        settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": [path("", view)]})
        return OneThreadHandler()

    return serving


async def get(handler, hang_up_after=None):
    inbox, chunks = asyncio.Queue(), []
    inbox.put_nowait({"type": "http.request"})

    async def send(message):
        chunks.append(message.get("body", b""))
        if len(chunks) == hang_up_after:
            inbox.put_nowait({"type": "http.disconnect"})

    scope = {"type": "http", "method": "GET", "path": "/", "headers": [(b"host", b"localhost")]}
    await handler(scope, inbox.get, send)
    return b"".join(chunks).decode()


def run(requests):
    """On a thread, since the browser's tests leave a loop running in this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, asyncio.wait_for(requests, 90)).result()


def test_the_next_request_gets_the_same_thread_with_nothing_left_on_it(serving):
    seen = []

    def view(request):
        database, zone = connections["default"], timezone.get_current_timezone_name()
        seen.append((threading.current_thread(), database.connection, zone))
        database.ensure_connection()
        timezone.activate("Asia/Tokyo")
        return HttpResponse("done")

    handler = serving(view)

    assert [run(get(handler)), run(get(handler))] == ["done", "done"]
    assert seen == [(seen[0][0], None, "UTC")] * 2


def test_no_request_waits_for_a_thread_and_those_of_a_burst_end(serving):
    burst, threads = threading.Barrier(3 * MOST_IDLE_THREADS), []

    def view(request):
        threads.append(threading.current_thread())
        return HttpResponse(str(burst.wait(60)))

    async def all_at_once():
        return await asyncio.gather(*(get(handler) for _ in range(burst.parties)))

    handler = serving(view)

    assert sorted(map(int, run(all_at_once()))) == list(range(burst.parties))
    wait_until(lambda: sum(thread.is_alive() for thread in threads) == MOST_IDLE_THREADS)


@pytest.mark.parametrize(("length", "hang_up_after"), [(3, None), (None, 4)])
def test_a_stream_is_closed_at_its_end_or_when_its_client_hangs_up(serving, length, hang_up_after):
    finished = []

    def note(**_):
        finished.append(threading.current_thread())

    async def chunks():
        for number in itertools.islice(itertools.count(), length):
            readers.add(await sync_to_async(threading.current_thread)())
            yield str(number)

    handler, readers = serving(lambda request: StreamingHttpResponse(chunks())), set()
    request_finished.connect(note)

    assert run(get(handler, hang_up_after)).startswith("012")
    assert finished == list(readers)  # Which gives that thread's database connection back.


def test_a_stream_that_fails_is_not_passed_off_as_whole(serving):
    async def chunks():
        yield "first"
        raise LookupError

    with pytest.raises(LookupError):
        run(get(serving(lambda request: StreamingHttpResponse(chunks()))))
