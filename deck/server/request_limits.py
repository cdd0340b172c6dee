"""Bounds on a request's size, and on how long it may take to arrive.

Django would copy a body of any size to disk before looking at it, and gunicorn would wait for
ever for a connection's first headers.
"""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from django.conf import settings
from gunicorn.asgi.protocol import ASGIProtocol

from deck.bodies import read_body

if TYPE_CHECKING:
    from queues.asgi import Application, Message, Receive, Scope, Send

HEADER_SECONDS = 20
BODY_SECONDS = 20
SLOWEST_BYTES_A_SECOND = 10_000  # Each byte that arrives earns a body more time, at this rate.


class HeaderDeadline(ASGIProtocol):  # type: ignore[misc]
    """Counts from the connection, and on one that is kept alive from a request's first byte."""

    _closing: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self._await_headers(True)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._await_headers(self._current_request is None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._await_headers(False)
        super().connection_lost(exc)

    def _await_headers(self, awaited: bool) -> None:
        if awaited and not self._closing:
            loop = asyncio.get_running_loop()
            self._closing = loop.call_later(HEADER_SECONDS, self.transport.close)
        elif not awaited and self._closing:
            self._closing.cancel()
            self._closing = None


async def serve(application: Application, scope: Scope, receive: Receive, send: Send) -> None:
    """Read an HTTP request's body, and only then run the application."""
    largest = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    declared = int(dict(scope["headers"]).get(b"content-length", 0))  # gunicorn has checked it.
    try:
        body = b"" if declared > largest else await read_body(_in_time(receive), largest)
    except TimeoutError:
        return await _refuse(send, 408, "The request's body did not arrive in time.")
    if body is None:
        return None
    # The API's own limit is lower, so it refuses these itself, in its own format.
    if max(declared, len(body)) > largest and not scope["path"].startswith("/api/"):
        return await _refuse(send, 413, f"A request's body may take {largest:,} bytes.")
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        if unread:
            return unread.pop()
        while (message := await receive())["type"] == "http.request":
            pass  # The rest of a body that is being refused.
        return message

    return await application(scope, replay, send)


def _in_time(receive: Receive) -> Receive:
    """It raises TimeoutError once the body is late."""
    deadline = asyncio.get_running_loop().time() + BODY_SECONDS

    async def timed() -> Message:
        nonlocal deadline
        async with asyncio.timeout_at(deadline):
            message = await receive()
        deadline += len(message.get("body", b"")) / SLOWEST_BYTES_A_SECOND
        return message

    return timed


async def _refuse(send: Send, status: int, text: str) -> None:
    headers = [(b"content-type", b"text/plain"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": f"{text}\n".encode()})
