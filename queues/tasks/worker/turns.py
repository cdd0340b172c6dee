"""Decides which queue a worker claims from next, and when to look at the others again."""

import time
from collections import Counter
from collections.abc import Sequence

from queues.dispatch import wakeups
from queues.dispatch.claim import Status
from queues.models import Engine
from queues.tasks.discovery import Served
from queues.tasks.worker.runs import Source


class Turns:
    def __init__(
        self, served: Sequence[Served], slots: int, worker: str, alone: bool | None
    ) -> None:
        self.slots = slots
        self.namespaces = {one.namespace for one in served}
        self.wants: dict[Source, wakeups.Want] = {
            Source(one.namespace, queue): {
                "namespace": one.namespace,
                "queue": queue,
                "engine": Engine.DJANGO,
                "most": 1,
                "worker": worker,
                "alone": alone,
            }
            for one in served
            for queue in one.queues
        }
        self.running: Counter[Source] = Counter()
        self.ready: dict[Source, None] = {}  # Worth a claim, the one served longest ago first.
        self.limited: set[Source] = set()
        self.draining: set[Source] = set()
        self.soon: dict[Source, tuple[float, float]] = {}  # When to look, and the wait after that.
        # The wait after an empty claim. It grows, since an open transaction can keep a job locked.
        self.after_empty: dict[Source, float] = {}
        self.tick_at = 0.0

    def wake(self, namespace: str = "", queue: str | None = None) -> None:
        """With no queue, look at all of them."""
        if queue is None:
            if not namespace or namespace in self.namespaces:
                self.tick_at = 0.0
        elif (source := Source(namespace, queue)) in self.wants:
            self.ready.setdefault(source)
            self.after_empty.pop(source, None)

    def next(self, free: int) -> tuple[Source, int] | None:
        """The ready queue with the fewest jobs running here, and its share of the free slots.

        Sharing slots, not claims, keeps a queue of slow jobs from filling the worker.
        """
        self._look()
        if not self.ready:
            return None
        # With more queues than slots they must take turns anyway, and a claim per job is slow.
        sharers = len(self.ready) if len(self.ready) <= self.slots else 2
        return min(self.ready, key=self.running.__getitem__), -(-free // sharers)

    def claimed(self, source: Source, status: Status, asked: int, won: int) -> None:
        self.running[source] += won
        self.ready.pop(source, None)
        self.limited.discard(source)
        self.draining.discard(source)
        wait = self.after_empty.pop(source, wakeups.FIRST_CHECK)
        if won == asked:
            self.ready[source] = None
        elif status == Status.DRAINING:
            self.draining.add(source)
        elif status == Status.EMPTY:
            self.soon[source] = (time.monotonic() + wait, wait)
            self.after_empty[source] = min(wait * 2, wakeups.TICK)
        else:
            if status in (Status.LIMITED, Status.LEASED):
                self.limited.add(source)
            wait = 0 if status == Status.LIMITED else wakeups.FIRST_CHECK
            self.soon[source] = (time.monotonic() + wait, wakeups.FIRST_CHECK)

    def seconds_to_next_look(self) -> float:
        return max(0, min([self.tick_at, *(at for at, _ in self.soon.values())]) - time.monotonic())

    def none_due(self) -> bool:
        """Whether no job is left for this worker, even one that only waits for a limit."""
        wants = [want for source, want in self.wants.items() if source not in self.draining]
        found = wakeups.readiness([{**want, "despite_limits": True} for want in wants])
        return not any(ready.jobs for ready in found)

    def _look(self) -> None:
        moment = time.monotonic()
        if moment >= self.tick_at:
            self.tick_at, due = moment + wakeups.TICK, list(self.wants)
        else:
            due = [source for source, (at, _) in self.soon.items() if at <= moment]
        waits = {source: self.soon.pop(source, (0, wakeups.TICK))[1] for source in due}
        if not (due := [source for source in due if source not in self.ready]):
            return
        found = wakeups.readiness([self.wants[source] for source in due])
        moment = time.monotonic()
        for source, (jobs, changes_in) in zip(due, found, strict=True):
            wait = waits[source] if changes_in is None else min(waits[source], changes_in)
            if jobs:
                self.ready[source] = None
            elif wait < wakeups.TICK:
                self.soon[source] = (moment + wait, waits[source] * 2)
