"""Decides which queue a worker claims from next, and when to look at the others again."""

import time
from collections import Counter
from collections.abc import Sequence

from queues.dispatch import wakeups
from queues.dispatch.claim import Status
from queues.models import Engine


class Turns:
    def __init__(self, namespace: str, queues: Sequence[str], slots: int, worker: str) -> None:
        self.slots = slots
        self.wants: dict[str, wakeups.Want] = {
            queue: {
                "namespace": namespace,
                "queue": queue,
                "engine": Engine.DJANGO,
                "most": 1,
                "worker": worker,
            }
            for queue in queues
        }
        self.running: Counter[str] = Counter()
        self.ready: dict[str, None] = {}  # Worth a claim, the one served longest ago first.
        self.limited: set[str] = set()
        self.soon: dict[str, tuple[float, float]] = {}  # When to look, and the wait after that.
        self.tick_at = 0.0

    def wake(self, queue: str | None) -> None:
        if queue is None:
            self.tick_at = 0.0
        elif queue in self.wants:
            self.ready.setdefault(queue)

    def next(self, free: int) -> tuple[str, int] | None:
        """The ready queue with the fewest jobs running here, and its share of the free slots.

        Sharing slots, not claims, keeps a queue of slow jobs from filling the worker.
        """
        self._look()
        if not self.ready:
            return None
        # With more queues than slots they must take turns anyway, and a claim per job is slow.
        sharers = len(self.ready) if len(self.ready) <= self.slots else 2
        return min(self.ready, key=self.running.__getitem__), -(-free // sharers)

    def claimed(self, queue: str, status: Status, asked: int, won: int) -> None:
        self.running[queue] += won
        self.ready.pop(queue, None)
        self.limited.discard(queue)
        if won == asked:
            self.ready[queue] = None
        elif status != Status.DRAINING:
            if status in (Status.LIMITED, Status.LEASED):
                self.limited.add(queue)
            wait = 0 if status == Status.LIMITED else wakeups.FIRST_CHECK
            self.soon[queue] = (time.monotonic() + wait, wakeups.FIRST_CHECK)

    def seconds_to_next_look(self) -> float:
        return max(0, min([self.tick_at, *(at for at, _ in self.soon.values())]) - time.monotonic())

    def _look(self) -> None:
        moment = time.monotonic()
        if moment >= self.tick_at:
            self.tick_at, due = moment + wakeups.TICK, list(self.wants)
        else:
            due = [queue for queue, (at, _) in self.soon.items() if at <= moment]
        waits = {queue: self.soon.pop(queue, (0, wakeups.TICK))[1] for queue in due}
        if not (due := [queue for queue in due if queue not in self.ready]):
            return
        found = wakeups.readiness([self.wants[queue] for queue in due])
        moment = time.monotonic()
        for queue, (jobs, changes_in) in zip(due, found, strict=True):
            wait = waits[queue] if changes_in is None else min(waits[queue], changes_in)
            if jobs:
                self.ready[queue] = None
            elif wait < wakeups.TICK:
                self.soon[queue] = (moment + wait, waits[queue] * 2)
