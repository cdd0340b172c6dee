"""The tasks that wait in a Celery worker's timer for their ETA."""

from collections.abc import Callable, Iterator
from typing import Any

from celery.worker.request import Request


class Scheduled:
    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self._entries: dict[Request, Any] = {}
        self._call_at, consumer.timer.call_at = consumer.timer.call_at, self._schedule

    def _schedule(
        self, eta: Any, fun: Callable[..., Any], args: Any = (), *more: Any, **options: Any
    ) -> Any:
        """The timer's `call_at`, under the same parameter names."""
        if fun not in (self._consumer.apply_eta_task, self._consumer._limit_post_eta):
            return self._call_at(eta, fun, args, *more, **options)

        def due(request: Request, *rest: Any) -> Any:
            del self._entries[request]
            return fun(request, *rest)

        entry = self._entries[args[0]] = self._call_at(eta, due, args, *more, **options)
        return entry

    def __len__(self) -> int:
        return len(self._entries)

    def any_from(self, queue: str) -> bool:
        return any(request.deck_queue == queue for request in self._entries)

    def count(self, queue: str) -> int:
        """For any thread."""
        return sum(request.deck_queue == queue for request in list(self._entries))

    def take(self, queue: str) -> Iterator[Request]:
        """Yields each of a queue's requests just after cancelling it."""
        for request in [each for each in self._entries if each.deck_queue == queue]:
            self._cancel(request)
            yield request
            self._consumer.qos.decrement_eventually()

    def clear(self) -> None:
        """For when the connection closes: the broker will deliver these again."""
        for request in list(self._entries):
            self._cancel(request)

    def _cancel(self, request: Request) -> None:
        entry = self._entries[request]
        entry.cancel()
        if not self._consumer.pool.is_green:
            entry.args = ()  # the event loop's timer keeps a cancelled entry until it is due
        del self._entries[request]
