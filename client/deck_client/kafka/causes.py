"""Why partitions are paused. Only causes are stored, so lifting one never lifts another."""

import threading
from collections.abc import Iterable

Partition = tuple[str, int]


class Causes:
    """Any thread may change or read these."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._assigned: set[Partition] = set()
        self._stalled: set[Partition] = set()
        self._backpressure = False
        self._backpressured: set[Partition] = set()

    def assign(self, partitions: Iterable[Partition]) -> None:
        """Replace the assignment. A cause that names a partition ends when the partition leaves."""
        with self._lock:
            self._assigned = set(partitions)
            self._stalled &= self._assigned
            self._backpressured &= self._assigned

    def stall(self, partition: Partition) -> bool:
        with self._lock:
            self._stalled |= {partition} & self._assigned
            return partition in self._stalled

    def set_backpressure(self, active: bool) -> None:
        self._backpressure = active

    def set_partition_backpressure(self, partitions: Iterable[Partition], active: bool) -> None:
        with self._lock:
            if active:
                self._backpressured |= self._assigned.intersection(partitions)
            else:
                self._backpressured.difference_update(partitions)

    @property
    def any(self) -> bool:
        """Whether the application has stopped any partition."""
        return bool(self._backpressure or self._backpressured or self._stalled)

    def stop(self, partition: Partition) -> bool:
        """Whether the application has stopped this one."""
        return self._backpressure or partition in self._backpressured or partition in self._stalled

    @property
    def assigned(self) -> frozenset[Partition]:
        with self._lock:
            return frozenset(self._assigned)

    def by_cause(self, *, held: bool) -> dict[str, frozenset[Partition]]:
        """The partitions that each cause stops. One fetches only when it is under none."""
        with self._lock:
            return {
                "pause": frozenset(self._assigned if held else ()),
                "backpressure": frozenset(
                    self._assigned if self._backpressure else self._backpressured
                ),
                "stall": frozenset(self._stalled),
            }
