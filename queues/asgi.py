"""Wrap a project's ASGI application, so that Deck's long polls wait without a thread each.

application = with_held_requests(get_asgi_application())
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from django.urls import Resolver404, resolve

from queues.api.longpoll.waits import SCOPE_KEY, Poll, Watch, Wishes
from queues.api.longpoll.waker import Waker
from queues.api.requests import LARGEST_BODY

Scope = dict[str, Any]
Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
# Django's and the servers' types for the three arguments differ.
Application = Callable[[Any, Any, Any], Awaitable[None]]

KINDS = {
    "/api/worker/activity-tasks/poll": Poll,
    "/api/worker/batch/poll": Poll,
    "/api/gates/watch": Watch,
}
LONG_POLL_PATHS = tuple(KINDS)
# For each of those kinds. Every request in progress has a thread, so a fleet that reconnects all at
# once would otherwise take every database connection from the pages.
VIEWS_AT_ONCE = 4

_wakers: list[Waker] = []


def end_long_polls() -> None:
    """Answer waiting requests now, at shutdown. Safe in any thread and in a signal handler."""
    for waker in list(_wakers):
        waker.close()


def with_held_requests(application: Application) -> Application:
    """Also answers lifespan events, which Django refuses, and stops reading oversize API bodies."""
    long_polls: _LongPolls | None = None

    async def wrapper(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal long_polls
        # Made here, because servers import the application before they fork or start a loop.
        if long_polls is None or long_polls.waker.loop is not asyncio.get_running_loop():
            long_polls = _LongPolls(application)
        if scope["type"] == "lifespan":
            await _lifespan(long_polls.waker, receive, send)
        elif scope["type"] != "http" or "/api/" not in scope["path"]:
            await application(scope, receive, send)
        elif scope["path"].endswith(LONG_POLL_PATHS) and _is_decks(scope):
            await long_polls.serve(scope, _cut_short(scope, receive), send)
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


async def _lifespan(waker: Waker, receive: Receive, send: Send) -> None:
    while (await receive())["type"] == "lifespan.startup":
        await send({"type": "lifespan.startup.complete"})
    waker.close()
    await send({"type": "lifespan.shutdown.complete"})


def _is_decks(scope: Scope) -> bool:
    try:
        match = resolve(scope["path"].removeprefix(scope.get("root_path", "")))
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


class _LongPolls:
    def __init__(self, application: Application) -> None:
        self.application = application
        self.waker = Waker()
        self.view_limits = {kind: asyncio.Semaphore(VIEWS_AT_ONCE) for kind in KINDS.values()}
        _wakers[:] = [*(waker for waker in _wakers if not waker.loop.is_closed()), self.waker]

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
        loop = self.waker.loop
        began = loop.time()
        answer, wishes = await self._run(scope, body, hung_up)
        while wait := wishes.wait:
            with self.waker.waiting(wait) as wakeup:
                either: list[asyncio.Future[Any]] = [wakeup, hung_up]
                left = max(0, began + wait.seconds - loop.time())
                await asyncio.wait(either, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            has_news = wakeup.done() and wakeup.result()
            if not has_news and isinstance(wait.until, Poll):
                break  # "Empty" is still true. A watch's answer has the time in it, so runs again.
            with self.waker.claiming(wait):
                answer, wishes = await self._run(scope, body, hung_up)
            if not has_news:
                break
        if not hung_up.done():
            return answer
        if wishes.if_unsent:
            await self.waker.undo(wishes.if_unsent)
        return []

    async def _run(
        self, scope: Scope, body: bytes, hung_up: asyncio.Future[Message]
    ) -> tuple[list[Message], Wishes]:
        """Run the view once, keeping its answer back."""
        wishes, answer = Wishes(), list[Message]()
        inbox = asyncio.Queue[Message]()
        inbox.put_nowait({"type": "http.request", "body": body})

        async def keep(message: Message) -> None:
            answer.append(message)

        async with self.view_limits[KINDS[next(filter(scope["path"].endswith, KINDS))]]:
            if not hung_up.done():  # A client that has gone must claim nothing.
                await self.application({**scope, SCOPE_KEY: wishes}, inbox.get, keep)
        return answer, wishes
