"""Wrap a project's ASGI application, so that Deck can hold long polls without a thread each.

application = with_held_requests(get_asgi_application())
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import Any

from django.urls import Resolver404, URLResolver, get_resolver

from queues.api.longpoll.room import Room
from queues.api.longpoll.waiters import SCOPE_KEY, Poll, Slot, Wait
from queues.api.requests import LARGEST_BODY

Scope = dict[str, Any]
Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

HELD_PATHS = ("/api/worker/activity-tasks/poll", "/api/gates/watch")
# For each held path. Every request in progress has a thread, so a fleet that reconnects all at
# once would otherwise take every database connection from the pages.
VIEWS_AT_ONCE = 4

_rooms: list[Room] = []


def release_held_requests() -> None:
    """Answer held requests now, at shutdown. Safe in any thread and in a signal handler."""
    for room in list(_rooms):
        room.close()


def with_held_requests(application: Application) -> Application:
    """Also answers lifespan events, which Django refuses, and stops reading oversize API bodies."""
    holder: _Holder | None = None

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal holder
        # Made here, because servers import the application before they fork or start a loop.
        if holder is None or holder.room.loop is not asyncio.get_running_loop():
            holder = _Holder(application)
        if scope["type"] == "lifespan":
            await _lifespan(holder.room, receive, send)
        elif scope["type"] != "http" or "/api/" not in scope["path"]:
            await application(scope, receive, send)
        elif scope["path"].endswith(HELD_PATHS) and _is_decks(scope):
            await holder.serve(scope, _cut_short(scope, receive), send)
        else:
            await application(scope, _cut_short(scope, receive), send)

    return _never_cancelled(wrapper)


def _never_cancelled(application: Application) -> Application:
    """gunicorn cancels a request soon after its client hangs up. If the view is still waiting for
    the database then, Django never gives its connection back, and the pool shrinks for good.
    """
    running: set[asyncio.Future[None]] = set()  # The loop itself keeps no task alive.

    async def shielded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await application(scope, receive, send)
        task = asyncio.ensure_future(application(scope, receive, send))
        running.add(task)
        task.add_done_callback(running.discard)
        return await asyncio.shield(task)

    return shielded


async def _lifespan(room: Room, receive: Receive, send: Send) -> None:
    while (await receive())["type"] == "lifespan.startup":
        await send({"type": "lifespan.startup.complete"})
    room.close()
    await send({"type": "lifespan.shutdown.complete"})


def _is_decks(scope: Scope) -> bool:
    return _leads_to_deck(get_resolver(), scope["path"].removeprefix(scope.get("root_path", "")))


@lru_cache(maxsize=16)
def _leads_to_deck(resolver: URLResolver, path: str) -> bool:
    try:
        match = resolver.resolve(path)
    except Resolver404:
        return False
    return match.url_name == "api" and "queues" in match.app_names


def _cut_short(scope: Scope, receive: Receive) -> Receive:
    """End the body just past the limit. Django would spool all of it to disk before the 413."""
    size, cut = 0, False

    async def limited() -> Message:
        nonlocal size, cut
        message = await receive()
        while cut and message["type"] == "http.request":
            message = await receive()
        size += len(message.get("body", b""))
        if size > LARGEST_BODY and message.get("more_body") and _is_decks(scope):
            cut = True
            return {**message, "more_body": False}
        return message

    return limited


class _Holder:
    def __init__(self, application: Application) -> None:
        self.application = application
        self.room = Room()
        self.turns = {path: asyncio.Semaphore(VIEWS_AT_ONCE) for path in HELD_PATHS}
        _rooms[:] = [*(room for room in _rooms if not room.loop.is_closed()), self.room]

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        chunks = [await receive()]
        while chunks[-1].get("more_body"):
            chunks.append(await receive())
        if chunks[-1]["type"] == "http.disconnect":
            return
        body = b"".join(chunk.get("body", b"") for chunk in chunks)
        hung_up = asyncio.ensure_future(receive())
        try:
            for message in await self._answer(scope, body, hung_up):
                await send(message)
        finally:
            hung_up.cancel()

    async def _answer(
        self, scope: Scope, body: bytes, hung_up: asyncio.Future[Message]
    ) -> list[Message]:
        loop = self.room.loop
        began = loop.time()
        answer, wait = await self._run(scope, body, hung_up)
        while wait:
            with self.room.seat(wait) as seat:
                either: list[asyncio.Future[Any]] = [seat, hung_up]
                left = max(0, began + wait.seconds - loop.time())
                await asyncio.wait(either, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            has_news = seat.done() and seat.result()
            if not has_news and isinstance(wait.until, Poll):
                break  # "Empty" is still true. A watch's answer has the time in it, so runs again.
            with self.room.woken(wait):
                answer, wait = await self._run(scope, body, hung_up)
            if not has_news:
                break
        return [] if hung_up.done() else answer

    async def _run(
        self, scope: Scope, body: bytes, hung_up: asyncio.Future[Message]
    ) -> tuple[list[Message], Wait | None]:
        """Run the view once, keeping its answer back."""
        slot, answer = Slot(), list[Message]()
        inbox = asyncio.Queue[Message]()
        inbox.put_nowait({"type": "http.request", "body": body})

        async def keep(message: Message) -> None:
            answer.append(message)

        async with self.turns[next(filter(scope["path"].endswith, HELD_PATHS))]:
            if not hung_up.done():  # A client that has gone must claim nothing.
                await self.application({**scope, SCOPE_KEY: slot}, inbox.get, keep)
        return answer, slot.wait
