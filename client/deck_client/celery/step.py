"""The bootstep that stops and starts a Celery worker's consumers."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from celery import bootsteps
from kombu import Queue

from deck_client.celery.broker import BROKERS, Backlogs
from deck_client.celery.greenlets import Greenlets
from deck_client.celery.outcomes import count_outcomes
from deck_client.celery.requests import Requests
from deck_client.celery.support import check_supported
from deck_client.celery.throttling import Throttling
from deck_client.celery.versions import adapt
from deck_client.gate import MAX_WORKERS, RATE_LIMIT, Gate, Status, switched_off
from deck_client.gate.attempts import BREAKER
from deck_client.gate.totals import Totals

log = logging.getLogger("deck_client.celery")

TICK_SECONDS = 0.025
RETRY_SECONDS = 1.0


class GateStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Started and stopped with each broker connection; the gate outlives them.

    Everything but the gate's three `Engine` methods runs on the worker's own loop.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        self.enabled = not switched_off()
        if not self.enabled:
            return  # Celery leaves the step out
        check_supported(consumer)
        self._consumer = consumer
        totals = Totals()
        count_outcomes(consumer.pool, totals)
        self._gate = Gate(
            "celery",
            self,
            name=consumer.hostname,
            totals=totals,
            figures=self._figures,
            enforces=(MAX_WORKERS, RATE_LIMIT, BREAKER),
        )
        greenlets = Greenlets(consumer) if consumer.pool.is_green else None
        self._call_repeatedly = (greenlets or consumer.timer).call_repeatedly
        self._requests = Requests(consumer, greenlets.waiting if greenlets else deque())
        self._throttling = Throttling(consumer, self._requests, self._gate.throttle, self._attempt)
        self._backlogs = Backlogs(consumer.app)
        self._served: list[str] = []
        self._open: frozenset[str] = frozenset()  # queues whose messages may reach the pool
        self._unthrottled: frozenset[str] = frozenset()  # those that may do so without asking
        self._cancelled: set[str] = set()
        self._retry_at: dict[str, float] = {}  # queues that the gate has failed to stop or start
        self._out_of_order = False
        self._timer: Any = None

    def start(self, consumer: Any) -> None:
        if self._timer is None:
            adapt(consumer)
            self._served = list(self._selected())
            self._gate.start()
            for name in self._consumed().keys() - self._served:
                log.warning("Deck cannot pause %r: it loses messages without a consumer.", name)
        self._cancelled = set()
        # No waiting: a new connection would consume any held queue that is not cancelled at once.
        self._retry_at = dict.fromkeys(self._retry_at, 0.0)
        broker = BROKERS[consumer.connection.transport.driver_type]
        self._broker = broker(consumer.task_consumer, consumer.app.amqp.queues)
        self._requests.follow(consumer.task_consumer.channel, self._cancelled)
        # Start-up, a reconnect and `celery control add_consumer` all come through here.
        self._consume, consumer.task_consumer.consume = consumer.task_consumer.consume, self._apply
        self._throttling.start(self._broker)
        self._timer = self._call_repeatedly(TICK_SECONDS, self._tick)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
            self._throttling.stop()
            self._requests.scheduled.clear()
            self._broker.close()
        self._open = frozenset()

    terminate = stop

    def shutdown(self, consumer: Any) -> None:
        """Celery calls this last, when the pool has finished."""
        self.stop(consumer)
        if self._timer:
            self._gate.close()

    def _tick(self) -> None:
        with self._only_connection_errors():
            self._apply()

    def _apply(self) -> None:
        """Consume exactly the selected queues that are neither held nor throttled."""
        with self._attempt("list Celery's queues"):
            selected = self._selected()
            dropped = [name for name in self._served if name not in selected]
            self._served = [*selected, *filter(self._lingers, dropped)]
            self._throttling.follow(self._served, selected)
        for name in self._served:
            if monotonic() >= self._retry_at.get(name, 0):
                with self._attempt(f"stop and start the queue {name!r}"):
                    self._follow_hold_or_wait(name)
        with self._gate.faults.noted("start Celery's consumers"):
            self._consume()
        if self._out_of_order:
            with self._attempt("keep the order of Celery's queues"):
                self._broker.keep_order(list(self._consumed()))
                self._out_of_order = False

    @contextmanager
    def _attempt(self, part: str) -> Iterator[None]:
        """A failure breaks the gate, but stops neither the worker nor the other queues."""
        with self._only_connection_errors(), self._gate.faults.noted(part):
            yield

    @contextmanager
    def _only_connection_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, self._consumer.connection_errors):
                raise  # for Celery to reconnect

    def _lingers(self, name: str) -> bool:
        """Whether a queue dropped by `celery control cancel_consumer` has left anything to do."""
        return name in self._retry_at or self._requests.any_from(name)

    def _follow_hold_or_wait(self, name: str) -> None:
        try:
            self._follow_hold(name)
        except Exception:
            self._retry_at[name] = monotonic() + RETRY_SECONDS
            raise
        self._retry_at.pop(name, None)

    def _follow_hold(self, name: str) -> None:
        """Each step may be repeated, so a failure in one is retried by running all again."""
        task_consumer, throttling = self._consumer.task_consumer, self._throttling
        held = name in self._cancelled and self._gate.held(name)
        throttled = not held and name in throttling and throttling.needed(name)
        if not throttled:
            throttling.remove(name)
        if held or throttled:
            task_consumer.cancel_by_queue(name)  # in case add_consumer has put it back
        else:
            self._open |= {name}  # before asking the gate: see Engine
            self._unthrottled |= {name}
            if self._gate.held(name) or throttling.needed(name):
                self._broker.cancel(name)
                self._cancelled.add(name)
            elif name in self._cancelled:
                if queue := self._selected().get(name):
                    task_consumer.add_queue(queue)
                self._cancelled.remove(name)
                self._out_of_order = True
        stopping = name in self._cancelled and name in self._open and not throttled
        if stopping:
            self._requests.withdraw(name)
        if messages := self._requests.withdrawn.get(name):
            self._broker.hand_back(name, messages)
        if stopping:
            self._open -= {name}
        if name in self._cancelled and not throttled:
            self._throttle_once_stopped(name)

    def _throttle_once_stopped(self, name: str) -> None:
        if name in self._unthrottled and self._requests.in_pool(name)[0]:
            return  # a task is on its way into the pool
        self._unthrottled -= {name}
        if self._throttling.needed(name) and not self._gate.held(name):
            self._open |= {name}  # each start asks the gate again
            self._throttling.add(name)

    def _consumed(self) -> dict[str, Queue]:
        return {queue.name: queue for queue in self._consumer.app.amqp.queues.consume_from.values()}

    def _selected(self) -> dict[str, Queue]:
        return {name: queue for name, queue in self._consumed().items() if _keeps_messages(queue)}

    def queues(self) -> list[str]:
        return self._served

    def status(self, queue: str) -> Status:
        closed, throttled = queue not in self._open, queue not in self._unthrottled
        self._throttling.count_unthrottled(queue)
        starting, running = self._requests.in_pool(queue)
        return Status(stopped=closed and not starting, running=running, throttled=throttled)

    def backlog(self, queue: str) -> int:
        return self._backlogs.of(queue)

    def _figures(self, queue: str) -> dict[str, float]:
        return {"scheduled": self._requests.scheduled.count(queue)}


def _keeps_messages(queue: Queue) -> bool:
    """False for broadcast, auto-delete and expiring queues, which a pause would empty."""
    expires = queue.expires or (queue.queue_arguments or {}).get("x-expires")
    return not (queue.auto_delete or queue.exclusive or queue.no_ack or expires)
