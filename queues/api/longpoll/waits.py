"""What a view tells the wrapper when it wants to wait."""

from dataclasses import dataclass
from typing import Any

from queues.api.refusals import Refusal
from queues.api.requests import Request

# For each run of the view, the wrapper puts an empty list here in the ASGI scope, for its `Wait`.
SCOPE_KEY = "deck.waits"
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

    @property
    def topics(self) -> list[Topic]:
        return [(self.namespace, self.queue)]


@dataclass(frozen=True)
class Watch:
    """Ready when the holds on these queues no longer have this version."""

    namespace: str
    queues: tuple[str, ...]
    version: str

    @property
    def topics(self) -> list[Topic]:
        return [(self.namespace, queue) for queue in set(self.queues)]


@dataclass(frozen=True)
class Wait:
    until: Poll | Watch
    token_id: int
    seconds: float


def wait_for(request: Request, until: Poll | Watch, seconds: float, **fields: Any) -> None:
    """Keep back the answer that the view is about to return, for up to `seconds` in all.

    With no wrapper, as under WSGI, this raises a 429 that carries `fields`: an empty answer
    would have the client ask again at once, for ever.
    """
    if seconds <= 0:
        return
    waits: list[Wait] | None = getattr(request, "scope", {}).get(SCOPE_KEY)
    if waits is None:
        raise Refusal(
            429,
            "long_poll_capacity_exhausted",
            "There is nothing yet, and this server cannot keep a request open. Ask again shortly.",
            retryable=True,
            retry_after_seconds=RETRY_SECONDS,
            **fields,
        )
    waits.append(Wait(until, int(request.auth.principal.id), seconds))
