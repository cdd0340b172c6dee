"""The consumer: it keeps polling through a pause, with its partitions paused."""

import logging
from collections.abc import Callable, Iterable, Iterator
from math import inf
from time import monotonic
from typing import Any

from confluent_kafka import Consumer, Message, TopicPartition

from deck_client.errors import SettingsError
from deck_client.gate import Gate, Status
from deck_client.kafka.causes import Causes, Partition
from deck_client.kafka.lag import Lag
from deck_client.settings import Settings

log = logging.getLogger("deck_client.kafka")

RebalanceCallback = Callable[[Consumer, list[TopicPartition]], None]

# A wait is cut into slices, and the gate is asked before each. A record that librdkafka returns
# is always delivered: its offset may already be stored, so taking it back could skip it.
SLICE_SECONDS = 0.05
_FETCHING = -1
_poll = Consumer.poll


class GatedConsumer(Consumer):
    """Use it in place of `confluent_kafka.Consumer`, polling from one thread.

    `queue` is its name in Deck, by default the group id. An application that passes records to
    other threads gives `in_flight`, which returns how many it has yet to finish.
    """

    def __init__(
        self,
        config: dict[str, Any] | None = None,
        *,
        queue: str | None = None,
        in_flight: Callable[[], int] = lambda: 0,
        settings: Settings | None = None,
        **options: Any,
    ) -> None:
        config = {**(config or {}), **options}
        self._queue = queue or config.get("group.id") or ""
        if not self._queue:
            raise SettingsError("Set group.id: it is also the queue's name in Deck.")
        self._cooperative = config.get("group.protocol") == "consumer" or (
            "cooperative" in config.get("partition.assignment.strategy", "")
        )
        self._lag = Lag(config)
        self._in_flight = in_flight
        self._causes = Causes()
        self._paused: set[Partition] = set()  # what librdkafka has been told
        self._held = False  # as of this slice
        self._stale = True  # partitions may not match their causes
        self._assignments = 0
        self._handed = 0  # records that the last poll returned, or _FETCHING
        self._gate = Gate("kafka", _Engine(self), settings)
        super().__init__(config)
        try:
            self._gate.start()
        except BaseException:
            super().close()
            raise

    def poll(self, timeout: float | None = None) -> Message | None:
        self._handed = _FETCHING  # before asking the gate: see Engine
        if not (self._stale or self._gate.held(self._queue)):
            message = _poll(self, 0)
            if message is not None:
                self._handed = 1
                return message
        try:
            for seconds in self._slices(timeout):
                message = _poll(self, seconds)
                if message is not None:
                    self._handed = 0 if message.error() else 1
                    return message
        except BaseException:
            self._handed = 0
            raise
        self._handed = 0
        return None

    def consume(self, num_messages: int = 1, timeout: float | None = None) -> list[Message]:
        batch: list[Message] = []
        try:
            for seconds in self._slices(timeout, gathered=batch):
                batch += super().consume(num_messages - len(batch), seconds)
                if len(batch) >= num_messages:
                    break
        finally:
            self._handed = len(batch)
        return batch

    def _slices(self, timeout: float | None, gathered: Iterable[Message] = ()) -> Iterator[float]:
        """Yield each slice's length, once the partitions match their causes."""
        deadline = inf if timeout is None or timeout < 0 else monotonic() + timeout
        while True:
            self._handed = _FETCHING
            held = self._gate.held(self._queue)
            if held and gathered:
                return  # a part of a batch is delivered, not kept waiting through the pause
            if self._stale or held != self._held:
                self._held = held
                self._apply()
            if held:
                self._handed = 0
            yield max(0, min(SLICE_SECONDS, deadline - monotonic()))
            if monotonic() >= deadline:
                return

    def _apply(self, arrived: Iterable[Partition] = ()) -> None:
        """Pause and resume whatever differs from its causes. After a failure, polls retry."""
        # Cleared first, so that a cause set meanwhile is not forgotten. It stays set while held,
        # since nothing announces the end of a hold.
        self._stale = self._held
        try:
            wanted = set().union(*self._causes.by_cause(held=self._held).values())
            if to_pause := (wanted - self._paused) | wanted.intersection(arrived):
                super().pause([TopicPartition(*each) for each in to_pause])
                self._paused |= to_pause
            if to_resume := (self._paused - wanted) & self._causes.assigned:
                super().resume([TopicPartition(*each) for each in to_resume])
                self._paused -= to_resume
        except BaseException:
            self._stale = True
            raise

    def set_backpressure(self, active: bool) -> None:
        """Stop or restart fetching from every partition, present and future, at the next poll."""
        self._causes.set_backpressure(active)
        self._stale = True

    def stall(self, topic: str, partition: int) -> None:
        """Stop fetching from a partition, at the next poll, until it is revoked."""
        if self._causes.stall((topic, partition)):
            self._stale = True
            log.error("partition_paused_on_stall %s:%d", topic, partition)

    def pause(self, partitions: list[TopicPartition]) -> None:
        """The application's own pause counts as backpressure on those partitions."""
        self._causes.set_partition_backpressure(_keys(partitions), True)
        self._stale = True

    def resume(self, partitions: list[TopicPartition]) -> None:
        """Undo `pause`. It lifts no other cause."""
        self._causes.set_partition_backpressure(_keys(partitions), False)
        self._stale = True

    def subscribe(
        self,
        topics: list[str],
        on_assign: RebalanceCallback | None = None,
        on_revoke: RebalanceCallback | None = None,
        on_lost: RebalanceCallback | None = None,
    ) -> None:
        def assigned(_: Consumer, partitions: list[TopicPartition]) -> None:
            offered, assignments = _keys(partitions), self._assignments
            try:
                if on_assign:
                    on_assign(self, partitions)
            finally:
                # The library would assign them after we return, which is too late to pause them.
                if self._assignments == assignments:
                    assign = self.incremental_assign if self._cooperative else self.assign
                    assign([TopicPartition(*each) for each in offered])

        def removed(callback: RebalanceCallback | None) -> RebalanceCallback:
            def forget(_: Consumer, partitions: list[TopicPartition]) -> None:
                leaving = _keys(partitions)
                try:
                    if callback:
                        callback(self, partitions)
                finally:
                    self._causes.assign(self._causes.assigned - leaving)

            return forget

        super().subscribe(
            topics,
            on_assign=assigned,
            on_revoke=removed(on_revoke),
            on_lost=removed(on_lost or on_revoke),
        )

    def assign(self, partitions: list[TopicPartition]) -> None:
        super().assign(partitions)
        self._arrived(partitions, staying=frozenset())

    def incremental_assign(self, partitions: list[TopicPartition]) -> None:
        super().incremental_assign(partitions)
        self._arrived(partitions, staying=self._causes.assigned)

    def unassign(self) -> None:
        super().unassign()
        self._causes.assign(())

    def incremental_unassign(self, partitions: list[TopicPartition]) -> None:
        super().incremental_unassign(partitions)
        self._causes.assign(self._causes.assigned - _keys(partitions))

    def _arrived(self, partitions: list[TopicPartition], staying: frozenset[Partition]) -> None:
        self._assignments += 1
        self._causes.assign(staying | _keys(partitions))
        self._apply(arrived=_keys(partitions))

    def close(self) -> None:
        super().close()
        self._handed = 0
        if not self._in_flight():  # otherwise the goodbye waits for the process to exit
            self._gate.close()
        self._lag.close()

    def __exit__(self, *_: object) -> None:
        self.close()  # the base class would call its own close


class _Engine:
    """The gate's view of a consumer, kept off the consumer's public names."""

    def __init__(self, consumer: GatedConsumer) -> None:
        self._consumer = consumer

    def queues(self) -> list[str]:
        return [self._consumer._queue]

    def status(self, queue: str) -> Status:
        consumer = self._consumer
        handed, in_flight = consumer._handed, consumer._in_flight()
        causes = consumer._causes.by_cause(held=consumer._gate.held(queue))
        return Status(
            # The rest of a batch, and records queued for other threads, have yet to start.
            stopped=handed in (0, 1) and not in_flight,
            running=max(handed, in_flight, 0),
            partitions={
                cause: [f"{topic}:{number}" for topic, number in sorted(partitions)]
                for cause, partitions in {**causes, "assigned": consumer._causes.assigned}.items()
            },
        )

    def backlog(self, queue: str) -> int:
        return self._consumer._lag.of(self._consumer._causes.assigned)


def _keys(partitions: list[TopicPartition]) -> frozenset[Partition]:
    return frozenset((each.topic, each.partition) for each in partitions)
