"""What the gate needs of Celery's event loop, for the gevent pool, which has none."""

from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from celery.worker.request import Request


class Greenlets:
    """Celery's loop would block on a full pool, with a task that no pause could take back."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.waiting: deque[Request] = deque()  # for a free greenlet
        self._to_pool, consumer.on_task_request = consumer.on_task_request, self._add
        on_apply = consumer.pool.on_apply

        def apply(*arguments: Any, **options: Any) -> Any:
            greenlet = on_apply(*arguments, **options)
            greenlet.link(lambda _: self._fill_pool())
            return greenlet

        consumer.pool.on_apply = apply

    def _add(self, request: Request) -> None:
        self.waiting.append(request)
        self._fill_pool()

    def _fill_pool(self) -> None:
        while self.waiting and not self._consumer.pool._pool.full():
            self._to_pool(self.waiting.popleft())

    def call_repeatedly(self, seconds: float, tick: Callable[[], None]) -> "Greenlets":
        """Between reads of this broker connection. Celery's timer would run it during one."""
        connection = self._consumer.connection
        drain_events, due = connection.drain_events, 0.0

        def tick_and_drain(**options: Any) -> Any:
            nonlocal due
            if monotonic() >= due:
                due = monotonic() + seconds
                tick()
                self._fill_pool()  # it may have grown
            return drain_events(**options | {"timeout": seconds})

        connection.drain_events = tick_and_drain
        return self

    def cancel(self) -> None:
        """The connection is closing, and the broker takes back what has not started."""
        self.waiting.clear()
