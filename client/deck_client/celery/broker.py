"""What differs between Celery's brokers: cancelling a consumer and handing messages back."""

from typing import Any

from celery import Celery, Task
from kombu import Consumer, Message
from kombu.exceptions import ChannelError
from kombu.transport import virtual
from kombu.utils.json import dumps

from deck_client.errors import SettingsError


class RabbitMQ:
    def __init__(self, task_consumer: Consumer) -> None:
        self._task_consumer = task_consumer
        self._channel = task_consumer.channel

    def cancel(self, queue: str) -> None:
        self._task_consumer.cancel_by_queue(queue)

    def keep_order(self, queues: list[str]) -> None:
        """RabbitMQ has no order among queues."""

    def hand_back(self, queue: str, messages: list[Message]) -> None:
        for message in messages:
            if message.channel is self._channel:  # a closed channel gave its messages back
                message.requeue()


class Redis:
    """Kombu's own requeue sends a message to the back of every queue bound to its exchange."""

    def __init__(self, task_consumer: Consumer) -> None:
        self._task_consumer = task_consumer
        self._channel = task_consumer.channel

    def cancel(self, queue: str) -> None:
        self._task_consumer.cancel_by_queue(queue)
        # A BRPOP that is under way may still bring one message. Consuming again replaces this.
        self._channel.connection._callbacks[queue] = lambda payload: self._push(queue, [payload])

    def keep_order(self, queues: list[str]) -> None:
        """A resumed queue goes last, which would demote it under the `priority` strategy."""
        rank = {name: place for place, name in enumerate(queues)}
        self._channel._active_queues.sort(key=lambda name: rank.get(name, len(rank)))
        self._channel._update_queue_cycle()

    def hand_back(self, queue: str, messages: list[Message]) -> None:
        messages = [message for message in messages if message.channel is self._channel]
        self._push(queue, [message._raw for message in messages])
        for message in messages:
            # Only in memory: in Redis the same tag may by now be another worker's.
            virtual.QoS.ack(self._channel.qos, message.delivery_tag)

    def _push(self, queue: str, payloads: list[dict[str, Any]]) -> None:
        """Move messages from "unacknowledged" to the front of their queue, in one transaction."""
        channel = self._channel
        with channel.conn_or_acquire() as client, client.pipeline() as pipeline:
            for payload in reversed(payloads):
                channel.qos._remove_from_indices(payload["properties"]["delivery_tag"], pipeline)
                priority = channel._get_message_priority(payload, reverse=False)
                pipeline.rpush(channel._q_for_pri(queue, priority), dumps(payload))
            pipeline.execute()


_BROKERS: dict[str, type[RabbitMQ | Redis]] = {"amqp": RabbitMQ, "redis": Redis}


def check_supported(consumer: Any) -> None:
    """Refuse to run where the gate could confirm a pause that it cannot keep."""
    driver = consumer.conninfo.transport.driver_type
    if driver not in _BROKERS:
        raise SettingsError(f"Deck's gate supports Redis and RabbitMQ brokers, not {driver}.")
    if consumer.hub is None:
        raise SettingsError(
            "Deck's gate needs Celery's event loop: use the prefork, threads or solo pool, "
            "not gevent, eventlet or Windows."
        )
    for name, task in consumer.app.tasks.items():
        if task.Strategy != Task.Strategy:  # it may keep messages where the gate cannot see them
            raise SettingsError(f"Deck's gate cannot pause {name}, which has its own Strategy.")


def broker_for(task_consumer: Consumer) -> RabbitMQ | Redis:
    return _BROKERS[task_consumer.connection.transport.driver_type](task_consumer)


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
        except ChannelError:
            return 0  # Redis has no key for an empty queue
        except Exception:
            self._connection = self._app.connection_for_read(heartbeat=0)
            connection.collect()
            raise
