"""What a view tells the wrapper when it wants to wait."""

from dataclasses import dataclass
from typing import Any

from queues.api.refusals import Refusal
from queues.api.requests import Request

SCOPE_KEY = "deck.held"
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


@dataclass
class Slot:
    """The wrapper puts one in the ASGI scope for each run of the view."""

    wait: Wait | None = None


def hold(request: Request, until: Poll | Watch, seconds: float, **fields: Any) -> None:
    """Keep back the answer that the view is about to return, for up to `seconds` in all.

    With no wrapper, as under WSGI, this raises a 429 that carries `fields`: an empty answer
    would have the client ask again at once, for ever.
    """
    if seconds <= 0:
        return
    slot: Slot | None = getattr(request, "scope", {}).get(SCOPE_KEY)
    if slot is None:
        raise Refusal(
            429,
            "long_poll_capacity_exhausted",
            "There is nothing yet, and this server does not hold requests. Ask again shortly.",
            retryable=True,
            retry_after_seconds=RETRY_SECONDS,
            **fields,
        )
    slot.wait = Wait(until, int(request.auth.principal.id), seconds)
