"""A steady rate of jobs, as a batch every 50 ms."""

import time
from collections.abc import Iterator

BATCHES_A_SECOND = 20


def batches(began: float, seconds: int, per_second: int) -> Iterator[range]:
    """Each batch's job numbers, once it is due. A caller that falls behind gets them at once."""
    size = per_second // BATCHES_A_SECOND
    for first in range(0, seconds * per_second, size):
        time.sleep(max(0, due(began, first, per_second) - time.time()))
        yield range(first, first + size)


def due(began: float, number: int, per_second: int) -> float:
    return began + number * BATCHES_A_SECOND // per_second / BATCHES_A_SECOND
