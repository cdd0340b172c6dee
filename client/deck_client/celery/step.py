"""The bootstep that stops and starts a Celery worker's consumers."""

import logging
from typing import Any

from celery import bootsteps
from kombu import Queue

from deck_client.celery.broker import Backlogs, broker_for, check_supported
from deck_client.celery.requests import Requests
from deck_client.gate import Gate, Status

log = logging.getLogger("deck_client.celery")

TICK_SECONDS = 0.025


class GateStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Started and stopped with each broker connection; the gate outlives them.

    Everything but the gate's three `Engine` methods runs on the worker's event loop.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        check_supported(consumer)
        self._consumer = consumer
        self._gate = Gate("celery", self)
        self._requests = Requests(consumer)
        self._backlogs = Backlogs(consumer.app)
        self._served: list[str] = []
        self._open: frozenset[str] = frozenset()  # queues whose messages may reach the pool
        self._cancelled: set[str] = set()
        self._timer: Any = None

    def start(self, consumer: Any) -> None:
        if self._timer is None:
            self._served = list(self._selected())
            self._gate.start()
            for name in consumer.app.amqp.queues.consume_from.keys() - self._served:
                log.warning("Deck cannot pause %r: it loses messages without a consumer.", name)
        self._cancelled = set()
        self._broker = broker_for(consumer.task_consumer)
        self._requests.follow(consumer.task_consumer.channel)
        # Start-up, a reconnect and `celery control add_consumer` all come through here.
        self._consume, consumer.task_consumer.consume = consumer.task_consumer.consume, self._apply
        self._timer = consumer.timer.call_repeatedly(TICK_SECONDS, self._apply)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
        self._open = frozenset()

    terminate = stop

    def shutdown(self, consumer: Any) -> None:
        """Celery calls this last, when the pool has finished."""
        self.stop(consumer)
        if self._timer:
            self._gate.close()

    def _apply(self) -> None:
        """Consume exactly the selected queues that are not held."""
        task_consumer, selected = self._consumer.task_consumer, self._selected()
        # A queue dropped by `celery control cancel_consumer` still has its prefetched messages.
        lingering = [name for name in self._served if name not in selected]
        self._served = [*selected, *filter(self._requests.any_from, lingering)]
        resumed = False
        for name in self._served:
            if name in self._cancelled and self._gate.held(name):
                task_consumer.cancel_by_queue(name)  # in case add_consumer has put it back
                continue
            self._open |= {name}  # before asking the gate: see Engine
            if self._gate.held(name):
                self._broker.cancel(name)
                self._broker.hand_back(name, self._requests.withdraw(name))
                self._cancelled.add(name)
                self._open -= {name}
            elif name in self._cancelled:
                if name in selected:
                    task_consumer.add_queue(selected[name])
                self._cancelled.remove(name)
                resumed = True
        self._consume()
        if resumed:
            self._broker.keep_order(list(self._consumer.app.amqp.queues.consume_from))

    def _selected(self) -> dict[str, Queue]:
        queues = self._consumer.app.amqp.queues.consume_from
        return {name: queue for name, queue in queues.items() if _keeps_messages(queue)}

    def queues(self) -> list[str]:
        return self._served

    def status(self, queue: str) -> Status:
        closed = queue not in self._open
        starting, running = self._requests.in_pool(queue)
        return Status(stopped=closed and not starting, running=running)

    def backlog(self, queue: str) -> int:
        return self._backlogs.of(queue)


def _keeps_messages(queue: Queue) -> bool:
    """False for broadcast, auto-delete and expiring queues, which a pause would empty."""
    expires = queue.expires or (queue.queue_arguments or {}).get("x-expires")
    return not (queue.auto_delete or queue.exclusive or queue.no_ack or expires)
