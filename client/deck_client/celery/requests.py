"""Finds the tasks that a Celery worker has received, wherever they wait, by their queue."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Future
from time import time
from typing import Any
from weakref import WeakSet

from celery import signals
from celery.concurrency.thread import TaskPool as ThreadPool
from celery.worker import state
from celery.worker.request import Request

from deck_client.celery.processes import Processes
from deck_client.celery.scheduled import Scheduled


class Requests:
    def __init__(self, consumer: Any, awaiting_greenlet: deque[Request]) -> None:
        self._consumer = consumer
        self.lines = [awaiting_greenlet]  # Where the gate keeps tasks until the pool has room.
        self._fetched: list[tuple[Request, Any]] | None = None
        self.scheduled = Scheduled(consumer)
        self.processes = Processes(consumer.pool)
        self._delivering: tuple[str | None, Any] = (None, None)
        # Messages that will not start here and that the broker has yet to take back, by queue.
        self.withdrawn: defaultdict[str, list[Any]] = defaultdict(list)
        self._arrivals = itertools.count()
        self._futures: dict[Request, Future[Any]] = {}
        signals.task_received.connect(self._label)
        if isinstance(consumer.pool, ThreadPool):
            self._keep_futures(consumer.pool)

    def follow(self, channel: Any, cancelled: Container[str]) -> None:
        """Note which queue each message comes from: its routing key need not say.

        One that arrives after its queue was cancelled never reaches Celery.
        """
        basic_consume = channel.basic_consume

        def consume(*, queue: str, callback: Callable[[Any], Any], **options: Any) -> Any:
            def deliver(message: Any) -> Any:
                if queue in cancelled:
                    return self.withdrawn[queue].append(message)
                self._delivering = queue, message
                return callback(message)

            return basic_consume(queue=queue, callback=deliver, **options)

        channel.basic_consume = consume

    def _label(self, request: Request, **_: Any) -> None:
        # The message as the broker sent it: Kombu's own has been decompressed.
        request.deck_queue, request.deck_message = self._delivering
        request.deck_arrival = next(self._arrivals)
        if self._fetched is not None and request.eta and request.eta.timestamp() <= time():
            self._fetched.append((request, request.eta))
            request._eta = None

    def deliver(self, queue: str, message: Any) -> None:
        """Give Celery a fetched message. A past ETA is hidden, or it would wait for the timer."""
        self._delivering, self._fetched = (queue, message), []
        try:
            self._consumer.task_consumer._receive_callback(message)
        finally:
            for request, eta in self._fetched:
                request._eta = eta
            self._fetched = None

    def give_up(self, request: Request) -> None:
        """Add to `withdrawn` a task that Celery had cleared to start."""
        state.task_ready(request)
        self.withdrawn[request.deck_queue].append(request.deck_message)
        if bucket := self._consumer.task_buckets[request.name]:
            bucket.can_consume(-1)  # Or Celery's own rate limit would delay it all over again.

    def _keep_futures(self, pool: ThreadPool) -> None:
        """The thread pool is given every prefetched task at once, and drops the futures."""
        on_apply = pool.on_apply

        def apply(*args: Any, accept_callback: Any, **options: Any) -> Any:
            result = on_apply(*args, accept_callback=accept_callback, **options)
            request = accept_callback.__self__
            self._futures[request] = result.f
            result.f.add_done_callback(lambda _: self._futures.pop(request))
            return result

        pool.on_apply = apply

    def in_pool(self, queue: str) -> tuple[int, int]:
        """How many of a queue's tasks are about to start, and how many run. For any thread."""
        # A task is reserved before it is active, so this order cannot miss one.
        given = self._reserved(queue)
        running = self._running(queue)
        return len(given - running), len(running)

    def given_to_pool(self, queue: str) -> set[Request]:
        """Both kinds together."""
        return self._reserved(queue) | self._running(queue)

    def _running(self, queue: str) -> set[Request]:
        active = _members(state.active_requests, queue)
        return active | {each for each in self.processes.running() if each.deck_queue == queue}

    def _reserved(self, queue: str) -> set[Request]:
        reserved = _members(state.reserved_requests, queue)
        return reserved | {each for each in self._futures.copy() if each.deck_queue == queue}

    def is_in_pool(self, request: Request) -> bool:
        places = state.reserved_requests, self._futures, state.active_requests
        return any(request in place for place in places) or request in self.processes.running()

    def in_buckets(self, queue: str) -> int:
        """How many wait for a task's own `rate_limit`."""
        return sum(each.deck_queue == queue for bucket in self._buckets() for each, _ in bucket)

    def any_from(self, queue: str) -> bool:
        return bool(
            any(self.in_pool(queue))
            or self.withdrawn.get(queue)
            or self.scheduled.any_from(queue)
            or self.in_buckets(queue)
        )

    def withdraw(self, queue: str) -> None:
        """Take a queue's unstarted tasks from Celery, and add their messages to `withdrawn`."""
        requests: list[Request] = []
        try:
            for request in self._unstarted(queue):
                requests.append(request)
                state.task_ready(request)
        finally:  # After a failure too: nothing else knows of these any more.
            requests.sort(key=lambda request: request.deck_arrival)
            self.withdrawn[queue] += [request.deck_message for request in requests]

    def _unstarted(self, queue: str) -> Iterator[Request]:
        """Yields each request just after removing it from where it waited."""
        consumer = self._consumer
        for request, future in self._futures.copy().items():
            if request.deck_queue == queue and future.cancel():
                yield request
        if consumer.controller.semaphore:  # prefetched, and waiting for a free process
            yield from _take(consumer.controller.semaphore._waiting, queue, lambda w: w[1][0])
        for line in self.lines:
            yield from _take(line, queue, lambda request: request)
        for bucket in self._buckets():
            yield from _take(bucket, queue, lambda entry: entry[0])
        yield from self.scheduled.take(queue)

    def _buckets(self) -> list[deque[Any]]:
        return [bucket.contents for bucket in self._consumer.task_buckets.values() if bucket]


def _members(requests: "WeakSet[Request]", queue: str) -> set[Request]:
    # Copying the underlying set is atomic; iterating fails if another thread changes it.
    alive = (reference() for reference in requests.data.copy())  # type: ignore[attr-defined]
    return {request for request in alive if request and request.deck_queue == queue}


def _take(
    waiting: deque[Any], queue: str, request_of: Callable[[Any], Request]
) -> Iterator[Request]:
    """Remove a queue's entries from one of Celery's waiting lines, in place."""
    for place, entry in reversed(list(enumerate(waiting))):
        if (request := request_of(entry)).deck_queue == queue:
            del waiting[place]
            yield request
