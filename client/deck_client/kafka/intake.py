"""Takes records from librdkafka, and keeps each until the application may have it."""

from collections.abc import Callable, Collection
from time import monotonic

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from deck_client.gate.faults import Faults
from deck_client.kafka.causes import Partition

# Transaction markers move a position without a record. This often, such a move is stored.
POSITIONS_SECONDS = 1.0


class Intake:
    """Used from the polling thread. `plain` has the consumer's methods as they are with no gate.

    An offset is stored only as its record is delivered, so a record that waits here is never
    committed, and can be dropped when its partition leaves.

    A partition is paused only once a record has come from it. librdkafka starts a partition some
    time after assigning it, and a pause or resume at that moment can cancel the start for good.
    """

    def __init__(self, plain: Consumer, faults: Faults, *, stores_offsets: bool) -> None:
        self._plain = plain
        self._faults = faults
        self._stores_offsets = stores_offsets
        self.waiting: list[tuple[Partition | None, Message]] = []  # oldest first
        self.paused: set[Partition] = set()
        self._paused_since_rebalance: set[Partition] = set()
        self._unsent: set[Partition] = set()  # librdkafka has yet to hear of a change to these
        self._positions_due = 0.0

    @property
    def empty(self) -> bool:
        """Nothing waits here, and nothing is left to resume."""
        return not (self.waiting or self.paused or self._unsent)

    def add(self, message: Message) -> Partition | None:
        """Returns the partition that it waits with: none for an error, which no pause delays."""
        error, partition = message.error(), None
        if not error or error.code() == KafkaError._PARTITION_EOF:
            partition = (message.topic() or "", message.partition() or 0)
        self.waiting.append((partition, message))
        return partition

    def count_outside(self, stopped: Collection[Partition]) -> int:
        return sum(partition not in stopped for partition, _ in self.waiting)

    def deliver(
        self, most: int, stopped: Collection[Partition], may_start: Callable[[], bool] | None
    ) -> list[Message]:
        """`may_start` is asked for each record, until it refuses one."""
        batch: list[Message] = []
        left, last, refused = [], {}, False
        for partition, message in self.waiting:
            stays = len(batch) >= most or partition in stopped
            if may_start and partition and not stays:
                stays = refused = refused or not (message.error() or may_start())
            if stays:
                left.append((partition, message))
                continue
            batch.append(message)
            if not message.error():
                last[partition] = message
        if self._stores_offsets:
            for message in last.values():
                self._plain.store_offsets(message)
        self.waiting = left
        return batch

    def pause(self, partition: Partition) -> None:
        self.paused.add(partition)
        self._paused_since_rebalance.add(partition)
        self._unsent.add(partition)
        self._send()

    def resume(self, partitions: Collection[Partition]) -> None:
        """Also repeats a pause or resume that failed."""
        self._unsent.update(partitions)
        self.paused.difference_update(partitions)
        self._send()

    def _send(self) -> None:
        if not self._unsent:
            return
        with self._faults.noted("pause and resume partitions"):
            if to_resume := self._unsent - self.paused:
                self._plain.resume([TopicPartition(*each) for each in to_resume])
            if to_pause := self._unsent & self.paused:
                self._plain.pause([TopicPartition(*each) for each in to_pause])
                # With nothing committed, a partition's next owner might start at its end.
                self._store_positions()
            self._unsent.clear()

    def before_reassigning(self) -> None:
        self._store_positions()
        # A pause would outlive its assignment, and a resume that met the start of this rebalance
        # may have been discarded. A partition that is still stopped is paused at its next record.
        self.resume(self._paused_since_rebalance)
        self._paused_since_rebalance.clear()

    def drop(self, partitions: Collection[Partition]) -> None:
        self.waiting = [entry for entry in self.waiting if entry[0] not in partitions]

    def next_records(self) -> dict[Partition, Message]:
        """For any thread."""
        return {partition: message for partition, message in self.waiting[::-1] if partition}

    def positions(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        """How far the application has read, which librdkafka may be ahead of."""
        positions, records = self._plain.position(partitions), self.next_records()
        for place, each in enumerate(positions):
            if (record := records.get((each.topic, each.partition))) is not None:
                epoch = record.leader_epoch()
                positions[place] = TopicPartition(
                    each.topic,
                    each.partition,
                    record.offset() or 0,
                    leader_epoch=-1 if epoch is None else epoch,
                )
        return positions

    def store_positions_if_due(self) -> None:
        if monotonic() >= self._positions_due:
            self._positions_due = monotonic() + POSITIONS_SECONDS
            self._store_positions()

    def _store_positions(self) -> None:
        if self._stores_offsets:
            positions = self.positions(self._plain.assignment())
            if known := [each for each in positions if each.offset >= 0]:
                self._plain.store_offsets(offsets=known)
