"""Publishes copies of delivered messages to one RabbitMQ queue, and waits for each confirm."""

from contextlib import suppress
from typing import Any

import amqp  # type: ignore[import-untyped]
from kombu import Connection

DELIVERY_COUNT = "x-delivery-count"
TIMEOUT_SECONDS = 2.0


class Republisher:
    """Has its own connection: RabbitMQ blocks one that publishes during a memory or disk alarm."""

    def __init__(self, worker_connection: Connection, queue: str) -> None:
        self._worker_connection = worker_connection
        self._queue = queue
        self._connection: Any = None
        self._confirms: list[bool] = []
        self._unconfirmed = False

    def send(self, message: amqp.Message) -> None:
        """Return once the copy is safe. After an error, call it again with the same message."""
        try:
            # A copy whose confirm is only late is awaited. Sending another would run it twice.
            if not self._unconfirmed:
                self._publish(message)
                self._unconfirmed = True
            while not self._confirms:
                self._connection.drain_events(timeout=TIMEOUT_SECONDS)
        except Exception as error:
            if not (self._unconfirmed and isinstance(error, TimeoutError)):
                self.abandon()
            # Not the error itself, which Celery would take for the loss of its own connection.
            raise NotHandedBack(f"RabbitMQ has not confirmed: {error!r}") from error
        self._unconfirmed = False
        if not self._confirms.pop():
            raise NotHandedBack(f"RabbitMQ refused a message for {self._queue}, which may be full.")

    def close(self) -> None:
        """When every copy is confirmed. RabbitMQ logs a warning for each dropped connection."""
        with suppress(Exception):
            self._connection.release()

    def abandon(self) -> None:
        connection, self._connection = self._connection, None
        self._unconfirmed = False
        self._confirms.clear()
        if connection is not None:
            connection.collect(socket_timeout=TIMEOUT_SECONDS)

    def _publish(self, message: amqp.Message) -> None:
        if self._connection is None:
            self._connect()
        properties = dict(message.properties)
        # CC would route the copy to other queues too.
        headers = properties.get("application_headers") or {}
        properties["application_headers"] = {
            name: value for name, value in headers.items() if name not in ("CC", DELIVERY_COUNT)
        }
        if properties.get("user_id") != self._connection.userid:
            properties.pop("user_id", None)  # RabbitMQ refuses another user's
        self._connection.default_channel.basic_publish(
            amqp.Message(message.body, **properties),
            exchange="",
            routing_key=self._queue,
            timeout=TIMEOUT_SECONDS,
        )

    def _connect(self) -> None:
        options = self._worker_connection.transport_options | {"confirm_publish": False}
        self._connection = self._worker_connection.clone(heartbeat=0, transport_options=options)
        self._connection.connect()
        channel = self._connection.default_channel
        channel.events["basic_ack"].add(lambda *_: self._confirms.append(True))
        channel.events["basic_nack"].add(lambda *_: self._confirms.append(False))
        channel.confirm_select()


class NotHandedBack(Exception):
    """The worker still has the message, unacknowledged."""
