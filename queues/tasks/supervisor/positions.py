"""One of `--processes`: the child that serves, and those that it replaced but have yet to end."""

import time

from queues.tasks.supervisor.children import Child
from queues.tasks.worker.shared import Phase

MOST_LEAVING = 2
# A child that dies this soon, having begun no job, has failed to start.
SETTLED_IN_SECONDS = 10
LONGEST_WAIT_SECONDS = 30


class Position:
    def __init__(self, *, alone: bool = False) -> None:
        self.alone = alone
        self.children: list[Child] = []
        self.failed_starts = 0
        self.start_at = 0.0
        self.found_nothing = False
        self.last_dead = ""

    def serving(self) -> Child | None:
        return next((child for child in self.children if not child.is_leaving), None)

    def at_work(self) -> list[Child]:
        return [
            child for child in self.children if self.alone or child.is_leaving or child.shared.busy
        ]

    def needs_child(self) -> bool:
        return (
            self.serving() is None
            and len(self.children) <= (0 if self.alone else MOST_LEAVING)
            and not self.found_nothing
            and all(child.phase != Phase.FOUND_NOTHING for child in self.children)
            and time.monotonic() >= self.start_at
        )

    def share_slots(self) -> None:
        """Old and new children together run no more healthy jobs than one child would."""
        if serving := self.serving():
            others = [child for child in self.children if child is not serving]
            serving.shared.slots_elsewhere = sum(child.shared.busy for child in others)
            serving.shared.may_retire = len(others) < MOST_LEAVING
            if serving.phase == Phase.SERVING and _age(serving) > SETTLED_IN_SECONDS:
                self.failed_starts = 0

    def remove(self, child: Child) -> None:
        self.children.remove(child)
        self.found_nothing |= child.phase == Phase.FOUND_NOTHING and not self.alone
        if child.reported_all or child.shared.running() or child.shared.ended():
            self.failed_starts = 0
        elif not child.asked_to_stop and (
            child.phase == Phase.STARTING or _age(child) < SETTLED_IN_SECONDS
        ):
            self.note_failed_start()

    def note_failed_start(self) -> None:
        wait = 2**self.failed_starts - 1 if self.failed_starts < 5 else LONGEST_WAIT_SECONDS
        self.failed_starts += 1
        self.start_at = time.monotonic() + wait


def _age(child: Child) -> float:
    return time.monotonic() - child.started_at
