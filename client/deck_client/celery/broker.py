"""What differs between Celery's brokers: cancelling a consumer and handing messages back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amqp import RecoverableConnectionError  # type: ignore[import-untyped]
from celery import Celery
from kombu import Consumer, Queue
from kombu.exceptions import ChannelError
from kombu.transport import virtual
from kombu.utils.json import dumps

from deck_client.celery.republisher import DELIVERY_COUNT, Republisher


class RabbitMQ:
    def __init__(self, task_consumer: Consumer, queues: dict[str, Queue]) -> None:
        self._task_consumer = task_consumer
        self._channel = task_consumer.channel
        self._queues = queues
        self._cancelled_tags: dict[str, str] = {}
        self._republishers: dict[str, Republisher] = {}

    def cancel(self, queue: str) -> None:
        """A message that is on its way still arrives. Without a callback it would be requeued."""
        tag = self._task_consumer._active_tags.get(queue)
        callbacks = self._channel.callbacks
        deliver = callbacks.get(tag)
        self._task_consumer.cancel_by_queue(queue)
        if deliver:
            callbacks.pop(self._cancelled_tags.get(queue), None)
            callbacks[tag], self._cancelled_tags[queue] = deliver, tag

    def keep_order(self, queues: list[str]) -> None:
        """RabbitMQ has no order among queues."""

    def can_fetch(self, queue: str) -> bool:
        return not self._arguments(queue).get("x-single-active-consumer")

    def count(self, queue: str) -> int:
        with _reconnecting():
            return int(self._channel.queue_declare(queue, passive=True).message_count)

    def fetch(self, queue: str) -> Any:
        """One unacknowledged message, or None."""
        with _reconnecting():
            return self._channel.basic_get(queue)

    def hand_back(self, queue: str, messages: list[Any]) -> None:
        """Removes each message from the list once the broker has it."""
        while messages:
            message = messages[0]
            if message.channel is not self._channel:
                pass  # a closed channel gave its messages back
            elif self._counts_deliveries(queue, message):
                if queue not in self._republishers:
                    connection = self._task_consumer.connection
                    self._republishers[queue] = Republisher(connection, queue)
                self._republishers[queue].send(message)
                self._channel.basic_ack(message.delivery_tag)
            else:
                self._channel.basic_reject(message.delivery_tag, requeue=True)
            del messages[0]
        if republisher := self._republishers.pop(queue, None):
            republisher.close()

    def _counts_deliveries(self, queue: str, message: Any) -> bool:
        """A quorum queue drops a message that is requeued too often.

        One that Celery did not declare as such, as by the virtual host's default, shows itself by
        the count on a redelivery.
        """
        declared = self._arguments(queue).get("x-queue-type") == "quorum"
        return declared or DELIVERY_COUNT in (message.headers or {})

    def _arguments(self, queue: str) -> dict[str, Any]:
        return (self._queues[queue].queue_arguments if queue in self._queues else None) or {}

    def close(self) -> None:
        while self._republishers:
            self._republishers.popitem()[1].abandon()


@contextmanager
def _reconnecting() -> Iterator[None]:
    """An error, as for a deleted queue, closes the channel and so ends every queue's consumer."""
    try:
        yield
    except ChannelError as error:
        raise RecoverableConnectionError(str(error)) from error


class Redis:
    """Kombu's own requeue sends a message to the back of every queue bound to its exchange."""

    def __init__(self, task_consumer: Consumer, queues: dict[str, Queue]) -> None:
        self._task_consumer = task_consumer
        self._channel = task_consumer.channel

    def cancel(self, queue: str) -> None:
        """A BRPOP that is under way may still bring one message, which needs its callback."""
        callbacks = self._channel.connection._callbacks
        deliver = callbacks.get(queue)
        self._task_consumer.cancel_by_queue(queue)
        if deliver:
            callbacks[queue] = deliver

    def keep_order(self, queues: list[str]) -> None:
        """A resumed queue goes last, which would demote it under the `priority` strategy."""
        rank = {name: place for place, name in enumerate(queues)}
        self._channel._active_queues.sort(key=lambda name: rank.get(name, len(rank)))
        self._channel._update_queue_cycle()

    def can_fetch(self, queue: str) -> bool:
        return True

    def count(self, queue: str) -> int:
        return int(self._channel._size(queue))

    def fetch(self, queue: str) -> Any:
        """One unacknowledged message, or None."""
        return self._channel.basic_get(queue)

    def hand_back(self, queue: str, messages: list[Any]) -> None:
        """Empties the list once the broker has them."""
        ours = [message for message in messages if message.channel is self._channel]
        self._push(queue, [message._raw for message in ours])
        messages.clear()
        for message in ours:
            # Only in memory: in Redis the same tag may by now be another worker's.
            virtual.QoS.ack(self._channel.qos, message.delivery_tag)

    def close(self) -> None:
        """It has no connection of its own."""

    def _push(self, queue: str, payloads: list[dict[str, Any]]) -> None:
        """Move messages from "unacknowledged" to the front of their queue, in one transaction."""
        channel = self._channel
        with channel.conn_or_acquire() as client, client.pipeline() as pipeline:
            for payload in reversed(payloads):
                channel.qos._remove_from_indices(payload["properties"]["delivery_tag"], pipeline)
                priority = channel._get_message_priority(payload, reverse=False)
                pipeline.rpush(channel._q_for_pri(queue, priority), dumps(payload))
            pipeline.execute()


BROKERS: dict[str, type[RabbitMQ | Redis]] = {"amqp": RabbitMQ, "redis": Redis}


class Backlogs:
    """Reads queue lengths over its own connection, since the worker's is not thread-safe."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._connection = app.connection_for_read(heartbeat=0)

    def of(self, queue: str) -> int:
        connection = self._connection
        try:
            connection.connect()
            return int(connection.default_channel.queue_declare(queue, passive=True).message_count)
        except Exception as error:
            if isinstance(error, ChannelError) and connection.transport.driver_type == "redis":
                return 0  # Redis has no key for an empty queue
            self._connection = self._app.connection_for_read(heartbeat=0)
            connection.collect()
            raise
