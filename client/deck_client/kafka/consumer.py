"""The consumer: it keeps polling through a pause, and delivers nothing."""

import logging
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Any, cast

from confluent_kafka import Consumer, Message, TopicPartition

from deck_client.errors import SettingsError
from deck_client.gate import RATE_LIMIT, Gate, NoGate, Status, switched_off
from deck_client.gate.totals import DELIVERED, Totals
from deck_client.kafka.causes import Causes, Partition
from deck_client.kafka.config import stores_offsets
from deck_client.kafka.intake import Intake
from deck_client.kafka.lag import Lag
from deck_client.kafka.pacing import PAUSE_AT, RESUME_AT, Pacing
from deck_client.settings import Settings

log = logging.getLogger("deck_client.kafka")

RebalanceCallback = Callable[[Consumer, list[TopicPartition]], None]

# A wait is cut into slices, so that it notices the end of a pause.
SLICE_SECONDS = 0.05
LARGEST_BATCH = 1_000_000  # confluent-kafka's own limit
_DELIVERING = -1
_poll, _store_offsets = Consumer.poll, Consumer.store_offsets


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
        self._stores_offsets = stores_offsets(config)
        self._lag = Lag(config)
        self._in_flight = in_flight
        self._causes = Causes()
        self._handed = 0  # records that the last call returned, or _DELIVERING
        self._delivered = 0
        engine = _Engine(self)
        self._gate = (
            NoGate()
            if switched_off()
            else Gate("kafka", engine, settings, totals=engine.totals, enforces=(RATE_LIMIT,))
        )
        self._limited = self._gate.throttle.limited
        self._pacing = Pacing(self._gate.throttle, self._queue)
        self._intake = Intake(
            cast(Consumer, super()), self._gate.faults, stores_offsets=self._stores_offsets
        )
        super().__init__(config | {"enable.auto.offset.store": False})
        try:
            self._gate.start()
        except BaseException:
            super().close()
            raise

    def poll(self, timeout: float | None = None) -> Message | None:
        self._handed = 0
        # What `consume` would do for a record that nothing stops, at a fraction of the cost.
        if self._intake.empty and (message := _poll(self, 0)) is not None:
            self._handed = 1  # before asking the gate: see Engine
            stopped = self._gate.held(self._queue) or self._limited(self._queue)
            if not (stopped or self._causes.any or message.error()):
                if self._stores_offsets:
                    _store_offsets(self, message)
                self._delivered += 1
                return message
            self._handed = 0
            self._keep(message)
        batch = self._gather(1, timeout)
        return batch[0] if batch else None

    def consume(self, num_messages: int = 1, timeout: float | None = None) -> list[Message]:
        if not 0 <= num_messages <= LARGEST_BATCH:
            raise ValueError(f"num_messages must be between 0 and {LARGEST_BATCH}")
        self._handed = 0
        return self._gather(num_messages, timeout) if num_messages else []

    def _gather(self, wanted: int, timeout: float | None) -> list[Message]:
        deadline = inf if timeout is None or timeout < 0 else monotonic() + timeout
        self._pacing.begin_call()
        while True:
            if self._limited(self._queue):
                if (paced := self._gather_paced(wanted, deadline)) is not None:
                    return paced
                continue
            self._fetch(wanted, until=min(deadline, monotonic() + SLICE_SECONDS))
            late = monotonic() >= deadline
            if late or self._intake.count_outside(self._stopped()) >= wanted:
                batch = self._deliver(wanted)
                if batch or late:
                    return batch

    def _gather_paced(self, wanted: int, deadline: float) -> list[Message] | None:
        """One look. Start times cannot be saved for a full batch, so any record ends the call."""
        intake, pacing = self._intake, self._pacing
        in_hand = intake.count_outside(self._stopped())
        if not in_hand:
            self._fetch(1, until=min(deadline, monotonic() + SLICE_SECONDS))
        elif pacing.poll_due(missing=wanted - in_hand):
            self._fetch(wanted, until=0, resume=in_hand < wanted + RESUME_AT)
            if in_hand >= wanted + PAUSE_AT:
                for partition in intake.next_records().keys() - intake.paused:
                    intake.pause(partition)
        in_hand = intake.count_outside(self._stopped())
        pacing.want(min(wanted, in_hand))
        batch, left = self._deliver(wanted), deadline - monotonic()
        if batch or (left <= 0 and not (in_hand and pacing.overstays())):
            pacing.end_call()
            return batch
        if in_hand:
            pacing.wait(left if left > 0 else inf)
        return None

    def _fetch(self, wanted: int, until: float, *, resume: bool = True) -> None:
        """One record at a time, so that a rebalance callback finds every record in the intake.

        It polls even if enough are waiting: their partitions may be about to be revoked.
        """
        intake, stopped = self._intake, self._stopped()
        intake.resume(intake.paused - stopped if resume else ())
        missing = wanted - intake.count_outside(stopped)
        for _ in range(max(missing, 1)):
            message = _poll(self, max(0.0, until - monotonic()) if missing > 0 else 0)
            if message is None:
                intake.store_positions_if_due()
                return
            self._keep(message)

    def _keep(self, message: Message) -> None:
        partition = self._intake.add(message)
        if partition and (self._gate.held(self._queue) or self._causes.stop(partition)):
            self._intake.pause(partition)

    def _deliver(self, wanted: int) -> list[Message]:
        self._handed, batch = _DELIVERING, []  # before asking the gate: see Engine
        try:
            stopped = self._stopped()
            self._pacing.active = self._limited(self._queue)
            may_start = self._pacing.start if self._pacing.active else None
            batch = self._intake.deliver(wanted, stopped, may_start)
        finally:
            self._handed = sum(not message.error() for message in batch)
        self._delivered += self._handed
        return batch

    def _stopped(self) -> frozenset[Partition]:
        causes = self._causes.by_cause(held=self._gate.held(self._queue))
        return frozenset().union(*causes.values())

    def position(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        return self._intake.positions(partitions)

    def seek(self, partition: TopicPartition) -> None:
        super().seek(partition)
        self._intake.drop(_keys([partition]))

    def set_backpressure(self, active: bool) -> None:
        """Stop or restart fetching from every partition, present and future, at the next poll."""
        self._causes.set_backpressure(active)

    def stall(self, topic: str, partition: int) -> None:
        """Stop fetching from a partition, at the next poll, until it is revoked."""
        if self._causes.stall((topic, partition)):
            log.error("partition_paused_on_stall %s:%d", topic, partition)

    def pause(self, partitions: list[TopicPartition]) -> None:
        """The application's own pause counts as backpressure on those partitions."""
        self._causes.set_partition_backpressure(_keys(partitions), True)

    def resume(self, partitions: list[TopicPartition]) -> None:
        """Undo `pause`. It lifts no other cause."""
        self._causes.set_partition_backpressure(_keys(partitions), False)

    def subscribe(
        self,
        topics: list[str],
        on_assign: RebalanceCallback | None = None,
        on_revoke: RebalanceCallback | None = None,
        on_lost: RebalanceCallback | None = None,
    ) -> None:
        # Unless a callback does it, the library assigns or unassigns once these have returned.
        def assigned(_: Consumer, partitions: list[TopicPartition]) -> None:
            self._causes.assign(self._causes.assigned | _keys(partitions))
            try:
                if on_assign:
                    on_assign(self, partitions)
            finally:
                self._intake.before_reassigning()

        def removed(callback: RebalanceCallback | None) -> RebalanceCallback:
            def forget(_: Consumer, partitions: list[TopicPartition]) -> None:
                leaving = _keys(partitions)
                try:
                    if callback:
                        callback(self, partitions)
                finally:
                    self._causes.assign(self._causes.assigned - leaving)
                    try:
                        self._intake.before_reassigning()
                    finally:
                        self._intake.drop(leaving)

            return forget

        super().subscribe(
            topics,
            on_assign=assigned,
            on_revoke=removed(on_revoke),
            on_lost=removed(on_lost or on_revoke),
        )

    def assign(self, partitions: list[TopicPartition]) -> None:
        self._reassign(super().assign, partitions, leaving=self._causes.assigned)

    def incremental_assign(self, partitions: list[TopicPartition]) -> None:
        self._reassign(super().incremental_assign, partitions, leaving=frozenset())

    def unassign(self) -> None:
        self._reassign(super().unassign, leaving=self._causes.assigned)

    def incremental_unassign(self, partitions: list[TopicPartition]) -> None:
        self._reassign(super().incremental_unassign, partitions, leaving=_keys(partitions))

    def _reassign(
        self, change: Callable[..., None], *arguments: object, leaving: frozenset[Partition]
    ) -> None:
        self._intake.before_reassigning()
        change(*arguments)
        self._intake.drop(leaving)
        self._causes.assign(_keys(self.assignment()))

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
        self.totals = Totals()

    def queues(self) -> list[str]:
        return [self._consumer._queue]

    def status(self, queue: str) -> Status:
        consumer = self._consumer
        self.totals.raise_to(queue, DELIVERED, consumer._delivered)
        handed, in_flight = consumer._handed, consumer._in_flight()
        causes = consumer._causes.by_cause(held=consumer._gate.held(queue))
        return Status(
            # The rest of a batch, and records queued for other threads, have yet to start.
            stopped=handed in (0, 1) and not in_flight,
            running=max(handed, in_flight, 0),
            throttled=handed in (0, 1) or (handed > 1 and consumer._pacing.active),
            partitions={
                cause: [f"{topic}:{number}" for topic, number in sorted(partitions)]
                for cause, partitions in {**causes, "assigned": consumer._causes.assigned}.items()
            },
        )

    def backlog(self, queue: str) -> int | None:
        consumer = self._consumer
        records = consumer._intake.next_records()
        next_offsets = {partition: record.offset() or 0 for partition, record in records.items()}
        return consumer._lag.of(consumer._causes.assigned, next_offsets)


def _keys(partitions: list[TopicPartition]) -> frozenset[Partition]:
    return frozenset((each.topic, each.partition) for each in partitions)
