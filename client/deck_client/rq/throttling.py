"""Chooses the queue to pop while any of an RQ worker's queues has a limit."""

import threading
from collections.abc import Sequence
from typing import Any

from rq import Queue

from deck_client.gate.patience import Patience
from deck_client.gate.throttle import Throttle

LOOK_SECONDS = 0.025


class Throttling:
    """A limited queue is popped only when its job could start, so that none waits in a worker."""

    def __init__(self, throttle: Throttle, names: Sequence[str]) -> None:
        self.saw_jobs = False  # At the last look.
        self._throttle = throttle
        self._patience = {name: Patience(throttle, name) for name in names}
        self._changed = threading.Event()
        throttle.on_change = self._changed.set

    def narrow(self, queues: list[Queue], seconds: Any) -> tuple[list[Queue], Any]:
        """The queues to pop, and how long to block on them. May wait a moment itself."""
        self.saw_jobs = False
        if not self._throttle.any_limited:
            return queues, seconds
        self._changed.clear()
        chosen, delayed = self._choose(queues)
        for name in self._patience:
            self._throttle.want(name, int(not chosen and name in delayed))
        self.saw_jobs = bool(chosen or delayed)
        if chosen:
            return [chosen], None
        if delayed:
            self._wait(delayed)
            return [], None
        return [queue for queue in queues if not self._throttle.limited(queue.name)], seconds

    def _choose(self, queues: Sequence[Queue]) -> tuple[Queue | None, list[str]]:
        """The first with a job that may start now, and those before it that a limit delays."""
        delayed: list[str] = []
        for queue in queues:
            if not queue.count:
                continue
            if self._throttle.ready_in(queue.name) == 0:
                waits = [self._patience[name].waits() for name in delayed]
                return None if any(waits) else queue, delayed
            delayed.append(queue.name)
        return None, delayed

    def _wait(self, delayed: list[str]) -> None:
        """Not in a blocking pop, which Redis may end too late for a start time."""
        due = (self._throttle.ready_in(name) for name in delayed)
        self._changed.wait(min([LOOK_SECONDS, *(each for each in due if each is not None)]))

    def start(self, name: str) -> bool:
        if started := self._throttle.start(name):
            self._patience[name].end_wait()
        return started
