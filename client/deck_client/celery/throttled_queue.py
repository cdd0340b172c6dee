"""A queue that has no consumer. A message is fetched only when its task could start."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from math import inf
from time import monotonic
from typing import Any

from celery.worker.request import Request

from deck_client.celery.broker import RabbitMQ, Redis
from deck_client.celery.requests import Requests
from deck_client.gate.patience import Patience
from deck_client.gate.throttle import Throttle

COUNT_SECONDS = 0.1
RETRY_SECONDS = 1.0
FETCHES_AT_ONCE = 20  # Of messages that are not due, before the loop does something else.

Attempt = Callable[[str], AbstractContextManager[None]]


class ThrottledQueue:
    def __init__(
        self,
        name: str,
        consumer: Any,
        broker: RabbitMQ | Redis,
        requests: Requests,
        throttle: Throttle,
        attempt: Attempt,
    ) -> None:
        self.name = name
        self.selected = True  # False once `cancel_consumer` has dropped it.
        self.due: deque[Request] = deque()  # To start or be handed back in the next turn.
        self.running: set[Request] = set()
        self.patience = Patience(throttle, name)
        self._consumer = consumer
        self._broker = broker
        self._requests = requests
        self._throttle = throttle
        self._attempt = attempt
        self._in_broker = 0
        self._count_at = -inf

    @property
    def waiting(self) -> int:
        """How many tasks this worker could start, as far as it knows."""
        return len(self.due) + self._in_broker

    def recount(self, *, room: int, pool_size: int) -> None:
        self.running = set(filter(self._requests.is_in_pool, self.running))
        self._throttle.count_running(self.name, len(self.running))
        if not self.selected or (self._in_broker and self._keeps_enough(pool_size)):
            self._in_broker = 0
        elif room > 0 and monotonic() >= self._count_at:
            self._in_broker, self._count_at = 0, monotonic() + RETRY_SECONDS
            with self._attempt(f"count the queue {self.name!r}"):
                if not self._keeps_enough(pool_size):
                    self._in_broker = self._broker.count(self.name)
                # One with no limit is here only for the solo pool's sake, and must not wait.
                self._count_at = monotonic() + COUNT_SECONDS * self._throttle.limited(self.name)

    def _keeps_enough(self, pool_size: int) -> bool:
        """Fetching ignores the prefetch limit, which would bound what Celery itself delays."""
        most_scheduled = self._consumer.app.conf.get("worker_eta_task_limit") or inf
        return (
            self._requests.in_buckets(self.name) >= pool_size
            or len(self._requests.scheduled) >= most_scheduled
        )

    def take(self, pool_size: int) -> Request | None:
        """A request that the throttle has allowed to start now."""
        for _ in range(FETCHES_AT_ONCE):
            if self.due or not self._in_broker or not self.ready or self._keeps_enough(pool_size):
                break
            left, self._in_broker = self._in_broker - 1, 0
            with self._attempt(f"fetch from the queue {self.name!r}"):
                if (message := self._broker.fetch(self.name)) is not None:
                    self._in_broker = left
                    self._requests.deliver(self.name, message)
        if not (self.due and self._throttle.start(self.name)):
            return None
        request = self.due.popleft()
        request.deck_start_by = self._throttle.start_by(self.name)
        self.running.add(request)
        self.patience.end_wait()
        return request

    @property
    def ready(self) -> bool:
        return self._throttle.ready_in(self.name) == 0

    def hand_back_due(self) -> None:
        """They came due with no share here. In the broker, any worker that has one finds them."""
        while self.due:
            self._requests.give_up(self.due.popleft())
