"""Lets a leased job begin only soon after its claim, and records for the supervisor that it has.

A pause and a rate limit act on claims. They would mean little if a claimed job could wait.
"""

import time
from collections.abc import Callable

from queues.tasks.worker.runs import Run
from queues.tasks.worker.shared import Shared

BEGIN_WITHIN_SECONDS = 1.0


class Starts:
    def __init__(self, shared: Shared, slots: int, on_end: Callable[[Run], None]) -> None:
        self.words, self.free_entries = shared.words, list(shared.entries)
        self.slots, self.on_end = slots, on_end
        self.waiting: set[Run] = set()  # Whichever thread removes a run decides whether it begins.
        self.most_waiting = float(slots)
        self.jobs = 0  # All that were leased, less those that went back.
        self.claim_was_slow = self.closed = False

    def room(self) -> int:
        """How many more jobs could be expected to begin in time."""
        return int(self.most_waiting) - len(self.waiting)

    def expect(self, runs: list[Run], claimed_at: float) -> None:
        moment = time.monotonic()
        slow = moment - claimed_at > BEGIN_WITHIN_SECONDS / 2
        if slow and self.claim_was_slow and len(runs) == 1:
            claimed_at = moment  # No claim can be smaller, so this job would never run.
        self.claim_was_slow = slow
        for run in runs:
            run.begin_by, run.entry = claimed_at + BEGIN_WITHIN_SECONDS, self.free_entries.pop()
        self.jobs += len(runs)
        self.waiting.update(runs)

    def begin(self, run: Run) -> bool:
        """False if it is too late. The run has then been given back, and needs no `end`."""
        if self.closed or not self._take(run):
            return False
        if run.stop or time.monotonic() > run.begin_by:
            self._give_back(run)
            return False
        self.words[run.entry] = run.lease.id
        self.words[run.entry + 1] = run.lease.attempt
        return True

    def wait_again(self, run: Run, since: float) -> None:
        """Its receivers have run from `since`, which is no delay. Its task has yet to begin."""
        run.begin_by += time.monotonic() - since
        self.words[run.entry + 1] = 0
        self.waiting.add(run)

    def end(self, run: Run) -> None:
        if not self.closed:
            self.words[run.entry + 1] = -run.lease.attempt
            self.on_end(run)

    def fail(self, run: Run, cause: Exception) -> None:
        """It cannot begin."""
        if self._take(run):
            run.fail(cause)
            self.on_end(run)

    def close(self) -> None:
        """The process is about to be killed. Its supervisor will settle what is left."""
        self.closed = True

    def give_back_late(self) -> None:
        """What they wait for may never come."""
        moment = time.monotonic()
        for run in self.waiting.copy():
            if moment > run.begin_by and self._take(run):
                self._give_back(run)

    def forget(self, runs: list[Run]) -> None:
        """They are reported. Late ones halve the next claims, which then grow back slowly."""
        self.free_entries += [run.entry for run in runs]
        if late := sum("unbegun" in run.report and not run.stop for run in runs):
            self.most_waiting = max(1, min(self.most_waiting, late) / 2)
        else:
            self.most_waiting = min(self.slots, self.most_waiting + len(runs) / 4)

    def _take(self, run: Run) -> bool:
        try:
            self.waiting.remove(run)
        except KeyError:
            return False
        return True

    def _give_back(self, run: Run) -> None:
        self.jobs -= 1
        run.give_back()
        self.on_end(run)
