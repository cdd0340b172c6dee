"""What a view tells the wrapper: that it wants to wait, or how to take its answer back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from queues.api.quiet import mark_routine
from queues.api.refusals import Refusal
from queues.api.requests import Request

# For each run of the view, the wrapper puts a new `Wishes` here in the ASGI scope. The
# stand-alone site passes it on in the WSGI environment.
SCOPE_KEY = "deck.wishes"
RETRY_SECONDS = 1

Topic = tuple[str, str]  # A namespace and a queue.


@dataclass(frozen=True)
class Poll:
    """Ready when a claim would get a job, or would be refused for good."""

    namespace: str
    queue: str
    worker: str
    build: str
    tasks: tuple[str, ...] | None
    request_id: str | None
    most: int  # How many jobs it would take.

    @property
    def topics(self) -> list[Topic]:
        return [(self.namespace, self.queue)]


@dataclass(frozen=True)
class Watch:
    """Ready when these queues' holds no longer have this version, or the worker should report."""

    namespace: str
    queues: tuple[str, ...]
    version: str
    worker: str | None = None

    @property
    def topics(self) -> list[Topic]:
        return [(self.namespace, queue) for queue in set(self.queues)]


@dataclass(frozen=True)
class Wait:
    until: Poll | Watch
    token_id: int
    seconds: float


@dataclass
class Wishes:
    wait: Wait | None = None
    if_unsent: Callable[[], None] | None = None


def _wishes(request: Request) -> Wishes | None:
    return getattr(request, "scope", request.META).get(SCOPE_KEY)


def if_unsent(request: Request, undo: Callable[[], None]) -> None:
    """Have `undo` called if the client is seen to hang up before any of the answer is sent."""
    if wishes := _wishes(request):
        wishes.if_unsent = undo


def wait_for(request: Request, until: Poll | Watch, seconds: float, **fields: Any) -> None:
    """Keep back the answer that the view is about to return, for up to `seconds` in all.

    With no wrapper, as under WSGI, this raises a 429 that carries `fields`: an empty answer
    would have the client ask again at once, for ever.
    """
    if seconds <= 0:
        return
    if (wishes := _wishes(request)) is None:
        mark_routine(request)
        raise Refusal(
            429,
            "long_poll_capacity_exhausted",
            "There is nothing yet, and this server cannot keep a request open. Ask again shortly.",
            retryable=True,
            retry_after_seconds=RETRY_SECONDS,
            **fields,
        )
    wishes.wait = Wait(until, int(request.auth.principal.id), seconds)
