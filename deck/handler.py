"""Runs each request with one trip to a thread that is already there.

Every view here is sync. Django would start a thread for each request, build a database wrapper
in it, and cross to it for each signal and twice for each middleware.
"""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context
from typing import IO, Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.db import close_old_connections
from django.http import FileResponse, HttpResponseBase
from django.urls import set_script_prefix

MOST_IDLE_THREADS = 10


class OneThreadHandler(ASGIHandler):
    def __init__(self) -> None:
        super().__init__()
        self._idle: list[ThreadPoolExecutor] = []

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)  # Which refuses it.
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return None
        with body:
            with self._thread() as thread:
                # In a new context, so that nothing a view activates outlives its request.
                response = await asyncio.get_running_loop().run_in_executor(
                    thread, Context().run, self._respond, scope, body
                )
            if response.streaming:
                return await self._stream(response, receive, send)
            return await self.send_response(response, send)

    @contextmanager
    def _thread(self) -> Iterator[ThreadPoolExecutor]:
        """Never a wait: probes must answer while other requests are stuck on the database."""
        thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "deck-request")
        try:
            yield thread
        finally:
            if len(self._idle) < MOST_IDLE_THREADS:
                self._idle.append(thread)
            else:
                thread.shutdown(wait=False)

    def _respond(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        set_script_prefix(get_script_prefix(scope))
        signals.request_started.send(sender=type(self), scope=scope)
        request, refusal = self.create_request(scope, body)
        response = self.get_response(request) if request else refusal
        assert response is not None
        if response.streaming:
            close_old_connections()  # The rest is made on another thread.
        else:
            response.close()
        return response

    async def _stream(self, response: HttpResponseBase, receive: Any, send: Any) -> None:
        """Until its end, or until the client hangs up."""
        if isinstance(response, FileResponse):
            response.block_size = self.chunk_size
        async with ThreadSensitiveContext():
            sending = asyncio.ensure_future(self.send_response(response, send))
            hung_up = asyncio.ensure_future(receive())
            hung_up.add_done_callback(lambda _: sending.cancel())
            try:
                await asyncio.wait([sending])
            finally:
                hung_up.cancel()
                await sync_to_async(response.close)()
        if not sending.cancelled():
            sending.result()
