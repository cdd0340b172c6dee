"""Gives the gate a turn on the worker's loop between any two reads of the broker."""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery.concurrency.thread import TaskPool as ThreadPool

GREEN_READ_SECONDS = 0.002

Turn = Callable[[], bool]  # Returns whether anything waits for a task to end.


class EventLoopTurns:
    def __init__(self, consumer: Any, turn: Turn) -> None:
        self._consumer = consumer
        self._turn = turn
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)

    def start(self) -> None:
        self._consumer.hub.add_reader(self._reader.fileno(), self._reader.recv, 4096)
        self._consumer.hub.on_tick.add(self._turn)

    def stop(self) -> None:
        self._consumer.hub.on_tick.discard(self._turn)

    def wake(self) -> None:
        """Any thread may ask for a turn."""
        with suppress(BlockingIOError):
            self._writer.send(b".")

    def wake_after_each_task(self) -> None:
        """Only the thread pool ends a task without the loop's hearing of it."""
        pool = self._consumer.pool
        if not isinstance(pool, ThreadPool):
            return
        on_apply = pool.on_apply

        def apply(*arguments: Any, **options: Any) -> Any:
            result = on_apply(*arguments, **options)
            result.f.add_done_callback(lambda _: self.wake())
            return result

        pool.on_apply = apply


class GreenTurns:
    """Nothing can interrupt the gevent pool's read, so it is kept short while a turn is awaited."""

    def __init__(self, consumer: Any, turn: Turn) -> None:
        self._consumer = consumer
        self._turn = turn

    def start(self) -> None:
        connection = self._consumer.connection
        drain_events = connection.drain_events

        def turn_and_drain(**options: Any) -> Any:
            if self._turn():
                options["timeout"] = GREEN_READ_SECONDS
            return drain_events(**options)

        connection.drain_events = turn_and_drain

    def stop(self) -> None:
        """The turns end with the connection."""

    def wake(self) -> None:
        """The next turn is near."""

    def wake_after_each_task(self) -> None:
        """The next turn is near."""
