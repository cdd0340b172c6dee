"""Requests that are too large or too slow, against a real `deck serve`."""

import socket

import pytest

from tests.support.api import VERSIONS
from tests.support.processes import Server

pytestmark = pytest.mark.slow

IMPATIENT = """
import runpy
from deck.server import request_limits
request_limits.HEADER_SECONDS = request_limits.BODY_SECONDS = 3
runpy.run_module("deck", run_name="__main__")
"""
SOON = 20


def begin(site, path, header):
    client = socket.create_connection(("127.0.0.1", site.port), timeout=SOON)
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", *map(": ".join, VERSIONS.items()), header]
    client.sendall("\r\n".join([*lines, "", ""]).encode())
    return client


def read_to_end(client):
    with client, client.makefile("rb") as answer:
        return answer.read()


def test_an_oversize_body_is_refused_before_it_is_sent(server):
    site = server()
    huge = "Content-Length: 300000000"

    for path in ("/login/", "/admin/", "/static/queues/x.css", "/nowhere/api/"):
        assert read_to_end(begin(site, path, huge)).startswith(b"HTTP/1.1 413")
    answer = read_to_end(begin(site, "/api/activities", huge))
    assert answer.startswith(b"HTTP/1.1 413") and b"payload_too_large" in answer

    for path in ("/login/", "/api/activities"):
        with begin(site, path, "Transfer-Encoding: chunked") as client:
            client.sendall(b"%x\r\n" % 300_000_000 + b"x" * (2_621_440 + 1))
            assert client.recv(12) == b"HTTP/1.1 413"


def test_half_sent_requests_time_out_and_a_long_poll_does_not(spawn, api):
    site = Server(lambda _, *words, env: spawn("python", "-c", IMPATIENT, *words, env=env), {})
    site.start()
    silent, half, second = (
        socket.create_connection(("127.0.0.1", site.port), timeout=SOON) for _ in range(3)
    )
    half.sendall(b"GET /login/ HTTP/1.1\r\nHost: loc")
    second.sendall(b"GET /api/health HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert second.recv(12) == b"HTTP/1.1 200"
    no_body = begin(site, "/login/", "Content-Length: 100000")
    worker = api("worker", url=site.url)
    worker.register()

    assert worker.poll(wait=4)["poll_status"] == "empty"
    second.sendall(b"GET /login/ HTTP/1.1\r\nHost: loc")

    assert read_to_end(silent) == read_to_end(half) == b""
    assert read_to_end(no_body).startswith(b"HTTP/1.1 408")
    assert b"HTTP/1.1" not in read_to_end(second)
