"""How far a consumer's committed offsets are behind the ends of its partitions."""

import threading
from collections.abc import Collection
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, TopicPartition

from deck_client.kafka.causes import Partition
from deck_client.kafka.config import starts_at_beginning

TIMEOUT_SECONDS = 2.0
_APPLICATION_ONLY = ("error_cb", "group.instance.id", "on_commit", "stats_cb", "throttle_cb")


class Lag:
    """Asks the brokers through a second client, which never joins the group or commits.

    confluent-kafka serves one thread at a time, so a query on the application's client would delay
    its polls; and that client's cached end offsets stand still during a pause.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        shared = {key: value for key, value in config.items() if key not in _APPLICATION_ONLY}
        self._config = shared | {"enable.auto.commit": False, "statistics.interval.ms": 0}
        self._from_beginning = starts_at_beginning(config)
        self._client: Consumer | None = None
        self._closed = False
        self._lock = threading.Lock()

    def of(
        self, partitions: Collection[Partition], next_offsets: dict[Partition, int]
    ) -> int | None:
        """`next_offsets` stand in where nothing is committed. No partitions say nothing of lag."""
        with self._lock:
            if self._closed or not partitions:
                return None
            if self._client is None:
                self._client = Consumer(self._config)
            client = self._client
            client.poll(0)  # serves its log and OAuth callbacks
            asked = [TopicPartition(*each) for each in partitions]
            reached = next_offsets | _offsets(client.committed(asked, timeout=TIMEOUT_SECONDS))
            if self._from_beginning and (new := set(partitions) - reached.keys()):
                reached |= _edges(client, new, OFFSET_BEGINNING)
            ends = _edges(client, partitions, OFFSET_END)
        return sum(max(0, ends[each] - reached.get(each, ends[each])) for each in partitions)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._client is not None:
                self._client.close()


def _edges(client: Consumer, partitions: Collection[Partition], edge: int) -> dict[Partition, int]:
    # ListOffsets reads the times -1 and -2 as latest and earliest: one request for each broker.
    asked = [TopicPartition(*each, edge) for each in partitions]
    return _offsets(client.offsets_for_times(asked, timeout=TIMEOUT_SECONDS))


def _offsets(answers: list[TopicPartition]) -> dict[Partition, int]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(each.topic, each.partition): each.offset for each in answers if each.offset >= 0}
