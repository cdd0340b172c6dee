"""Shares a Celery worker's pool between queues that have a limit and those that have none."""

import logging
import threading
from collections import deque
from collections.abc import Container
from typing import Any

from celery.concurrency.solo import TaskPool as SoloPool
from celery.worker import state
from celery.worker.request import Request

from deck_client.celery.broker import RabbitMQ, Redis
from deck_client.celery.deadlines import keep_deadlines, share_acceptance_times
from deck_client.celery.requests import Requests
from deck_client.celery.throttled_queue import Attempt, ThrottledQueue
from deck_client.celery.turns import EventLoopTurns, GreenTurns
from deck_client.celery.versions import pool_size
from deck_client.gate.throttle import Throttle

log = logging.getLogger("deck_client.celery")


class Throttling:
    """While any queue is throttled, the pool is given only as many tasks as it has room for.

    Otherwise a throttled task would wait behind the prefetched ones, long after its start time.
    All but `count_unthrottled` runs on the worker's own loop.
    """

    def __init__(
        self, consumer: Any, requests: Requests, throttle: Throttle, attempt: Attempt
    ) -> None:
        self._consumer = consumer
        self._requests = requests
        self._throttle = throttle
        self._attempt = attempt
        self._queues: dict[str, ThrottledQueue] = {}
        self._others: deque[Request] = deque()  # From the other queues, waiting for room.
        self._order: list[ThrottledQueue | None] = [None]  # Whose turn is next. None: the others.
        self._late: deque[Request] = deque()
        self._pool_prepared = False
        self._warned: set[str] = set()
        self._counting = threading.Lock()
        self._turns = (GreenTurns if consumer.pool.is_green else EventLoopTurns)(
            consumer, self._turn
        )
        self._to_pool, consumer.on_task_request = consumer.on_task_request, self._add
        requests.lines.append(self._others)
        throttle.on_change = self._turns.wake
        share_acceptance_times(consumer.pool)

    def start(self, broker: RabbitMQ | Redis) -> None:
        self._broker = broker
        self._turns.start()

    def stop(self) -> None:
        """The connection is closing, and the broker takes back what has not started."""
        self._turns.stop()
        self._others.clear()
        for name in list(self._queues):
            self.remove(name)

    def __contains__(self, name: str) -> bool:
        return name in self._queues

    def needed(self, name: str) -> bool:
        """Whether the queue must do without a consumer."""
        if self._throttle.limited(name):
            return self._can_fetch(name)
        # Kombu's blocking pop would go on during a task, and keep what it found from everyone.
        solo = isinstance(self._consumer.pool, SoloPool)
        return solo and self._throttle.any_limited and isinstance(self._broker, Redis)

    def _can_fetch(self, name: str) -> bool:
        if (possible := self._broker.can_fetch(name)) or name in self._warned:
            return possible
        self._warned.add(name)
        log.warning("Deck cannot limit %r: it has a single active consumer.", name)
        return False

    def add(self, name: str) -> None:
        """Call it once the queue's consumer is cancelled and its unstarted tasks are withdrawn."""
        if not self._pool_prepared:
            self._pool_prepared = True
            self._turns.wake_after_each_task()
            keep_deadlines(self._consumer.pool, self._note_late)
        queue = ThrottledQueue(
            name, self._consumer, self._broker, self._requests, self._throttle, self._attempt
        )
        queue.running = self._requests.given_to_pool(name)
        with self._counting:
            self._queues[name] = queue
        self._order.insert(0, queue)

    def remove(self, name: str) -> None:
        if queue := self._queues.pop(name, None):
            self._order.remove(queue)
            queue.hand_back_due()
            self._throttle.want(name, 0)

    def follow(self, served: Container[str], selected: Container[str]) -> None:
        for name, queue in list(self._queues.items()):
            queue.selected = name in selected
            if name not in served:
                self.remove(name)

    def count_unthrottled(self, name: str) -> None:
        """For any thread. Tasks still end during a pause or a shutdown, and free their shares."""
        with self._counting:
            if name not in self._queues and self._throttle.limited(name):
                self._throttle.count_running(name, len(self._requests.given_to_pool(name)))

    def _add(self, request: Request) -> None:
        if queue := self._queues.get(request.deck_queue):
            queue.due.append(request)
        elif self._queues or self._others:
            self._others.append(request)
        else:
            self._to_pool(request)

    def _note_late(self, request: Request) -> None:
        """For any thread. In a shutdown no turn follows, and the broker takes the message back."""
        self._requests.processes.note_late(request.deck_pid)
        self._late.append(request)
        self._turns.wake()

    def _turn(self) -> bool:
        while self._late:
            self._requests.give_up(self._late.popleft())
        if not self._queues:
            while self._others:
                self._to_pool(self._others.popleft())
            return False
        queues, size = list(self._queues.values()), self._pool_size()
        for queue in queues:
            queue.recount(room=self._room(size), pool_size=size)
        self._requests.processes.pass_over_spent()
        started = self._fill(size)
        room = self._room(size)
        for queue in queues:
            queue.hand_back_due()
            self._throttle.want(queue.name, max(0, min(room, queue.waiting)))
        if started or (room > 0 and any(queue.waiting and queue.ready for queue in queues)):
            self._turns.wake()
        return bool(self._others) or any(queue.waiting for queue in queues)

    def _fill(self, size: int) -> bool:
        """Take from each queue in turn. Returns whether any task started."""
        started = False
        for left in range(self._room(size), 0, -1):
            if (request := self._next(size, last_place=left == 1)) is None:
                break
            if left == 1:  # Said first, since the solo pool returns only after the task.
                for name in self._queues:
                    self._throttle.want(name, 0)
            self._to_pool(request)
            started = True
        return started

    def _next(self, size: int, *, last_place: bool) -> Request | None:
        for source in self._order:
            if not (source.waiting if source else self._others):
                continue
            if source and self._throttle.limited(source.name):
                request = source.take(size)
            elif last_place and self._keeps_place(before=source):
                continue
            else:
                request = source.take(size) if source else self._others.popleft()
            if request is not None:
                self._order.remove(source)
                self._order.append(source)
                return request
        return None

    def _keeps_place(self, before: ThrottledQueue | None) -> bool:
        """Whether the pool's last place waits for the share of a queue whose turn has come."""
        passed = self._order[: self._order.index(before)]
        return any(queue.patience.waits() for queue in passed if queue and queue.waiting)

    def _pool_size(self) -> int:
        autoscaler = getattr(self._consumer.controller, "autoscaler", None)
        return int(autoscaler.max_concurrency) if autoscaler else pool_size(self._consumer.pool)

    def _room(self, size: int) -> int:
        here = len(self._others) + sum(len(queue.due) for queue in self._queues.values())
        # After a reconnect, an older Celery lists what still runs as active but not as reserved.
        taken = max(len(state.reserved_requests) - here, len(state.active_requests))
        return size - self._requests.processes.unready() - taken
