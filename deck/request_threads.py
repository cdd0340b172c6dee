"""Serves most requests through Django's WSGI handler, on threads that outlast a request.

Django's ASGI handler starts a thread for each request and crosses to it four times, which costs
more than a worker's request does. The admin stays with that handler, since its export streams, and
so do forms, which may be larger than the API's bodies.
"""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import Context
from io import BytesIO
from typing import Any

from django.core.handlers.wsgi import WSGIHandler

from deck.bodies import read_body
from deck.site.addresses import is_api, route
from queues.api.longpoll.waits import SCOPE_KEY
from queues.api.requests import LARGEST_BODY
from queues.asgi import Application, Message, Receive, Scope, Send

MOST_IDLE_THREADS = 10


def with_request_threads(application: Application) -> Application:
    handler = WSGIHandler()
    idle: list[ThreadPoolExecutor] = []

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _is_ours(scope):
            return await application(scope, receive, send)
        if (body := await read_body(receive, LARGEST_BODY)) is None:
            return None
        with _free_thread(idle) as thread:
            # In a new context, so that nothing a view activates outlives its request.
            answer = await asyncio.get_running_loop().run_in_executor(
                thread, Context().run, _respond, handler, _environ(scope, body)
            )
        for message in answer:
            await send(message)
        return None

    return wrapper


def _is_ours(scope: Scope) -> bool:
    path = scope["path"]
    return is_api(path) or (scope["method"] == "GET" and not route(path).startswith("/admin/"))


@contextmanager
def _free_thread(idle: list[ThreadPoolExecutor]) -> Iterator[ThreadPoolExecutor]:
    """Never waits for one: a probe must answer while other requests are stuck on the database."""
    thread = idle.pop() if idle else ThreadPoolExecutor(1, "deck-request")
    yield thread  # After a cancellation it may still be busy, so it is not kept.
    if len(idle) < MOST_IDLE_THREADS:
        idle.append(thread)
    else:
        thread.shutdown(wait=False)


def _environ(scope: Scope, body: bytes) -> dict[str, Any]:
    environ: dict[str, Any] = {}
    for raw_name, raw_value in scope["headers"]:
        if b"_" in raw_name:  # It could pass for a header that a proxy vouches for.
            continue
        name, value = raw_name.decode("latin-1").upper(), raw_value.decode("latin-1")
        if name not in ("CONTENT-LENGTH", "CONTENT-TYPE"):
            name = f"HTTP-{name}"
        name = name.replace("-", "_")
        environ[name] = f"{environ[name]},{value}" if name in environ else value
    environ.setdefault("CONTENT_LENGTH", str(len(body)))  # It came in chunks.
    host, port = scope.get("server") or ("unknown", 0)
    return environ | {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": scope["path"].encode(errors="replace").decode("latin-1"),
        "RAW_URI": (scope.get("raw_path") or b"").decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "REMOTE_ADDR": (scope.get("client") or [""])[0],
        "wsgi.url_scheme": scope.get("scheme", "http"),
        "wsgi.input": BytesIO(body),
        SCOPE_KEY: scope.get(SCOPE_KEY),
    }


def _respond(handler: WSGIHandler, environ: dict[str, Any]) -> list[Message]:
    start: dict[str, Any] = {"type": "http.response.start"}

    def start_response(status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
        start["status"] = int(status[:3])
        start["headers"] = [
            (name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers
        ]

    # Closing gives the database connection back, so it must happen on this thread.
    with closing(handler(environ, start_response)) as response:
        return [start, {"type": "http.response.body", "body": b"".join(response)}]
