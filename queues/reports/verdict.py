"""Which queues need attention, from their state and their last few minutes."""

from dataclasses import dataclass
from enum import StrEnum

from queues.reports.queue_state import QueueState
from queues.reports.recent import Recent

FAILING_COUNT = 3
FAILING_SHARE = 0.1
BEHIND_SECONDS = 60


class Finding(StrEnum):
    """The most urgent first."""

    NO_WORKER = "no-worker"
    FAILING = "failing"
    BEHIND = "behind"
    SILENT = "silent"
    PAUSING = "pausing"
    PAUSED = "paused"
    INACTIVE = "inactive"

    @property
    def needs_action(self) -> bool:
        return self not in (Finding.PAUSING, Finding.PAUSED, Finding.INACTIVE)

    @property
    def label(self) -> str:
        return WORDS[self][0]


# The label, then what is said of one queue and of several.
WORDS = {
    Finding.NO_WORKER: ("No worker", "has work and no worker", "have work and no worker"),
    Finding.FAILING: ("Failing", "is failing", "are failing"),
    Finding.BEHIND: ("Falling behind", "is falling behind", "are falling behind"),
    Finding.SILENT: ("Silent worker", "has a silent worker", "have silent workers"),
    Finding.PAUSING: ("Pausing", "is not yet confirmed paused", "are not yet confirmed paused"),
    Finding.PAUSED: ("Paused", "is paused", "are paused"),
    Finding.INACTIVE: ("Inactive", "is inactive with work", "are inactive with work"),
}
MOST_NAMED = 2


@dataclass(frozen=True)
class Clause:
    finding: Finding
    queues: list[str]

    @property
    def named(self) -> list[str]:
        return self.queues if len(self.queues) <= MOST_NAMED else []

    @property
    def predicate(self) -> str:
        return WORDS[self.finding][1 if len(self.queues) == 1 else 2]

    def __str__(self) -> str:
        return f"{' and '.join(self.named) or f'{len(self.queues):,} queues'} {self.predicate}"


def findings(queue: QueueState, lately: Recent) -> list[Finding]:
    """A held queue is meant to wait, so its backlog and its lack of workers are no trouble."""
    found = []
    no_worker = not queue.holds and queue.lacks_worker
    if no_worker:
        found.append(Finding.NO_WORKER)
    if lately.failed >= max(FAILING_COUNT, FAILING_SHARE * (lately.succeeded + lately.failed)):
        found.append(Finding.FAILING)
    if not queue.holds and not no_worker and (queue.oldest_wait_seconds or 0) >= BEHIND_SECONDS:
        shrinking = queue.counts["waiting"] < max(lately.waiting_earlier, 0.9 * lately.waiting_peak)
        if not shrinking:
            found.append(Finding.BEHIND)
    # Only a gate: the claim refuses Deck's own workers whether they are in touch or not.
    if any(gate.silent for gate in queue.gates):
        found.append(Finding.SILENT)
    if queue.pauses:
        found.append(Finding.PAUSED if queue.stopped else Finding.PAUSING)
    elif queue.holds and queue.has_known_work:
        found.append(Finding.INACTIVE)
    return found


def verdict(found: dict[str, list[Finding]]) -> list[Clause]:
    """`found` is by queue name. No clauses means that nothing needs attention."""
    queues: dict[Finding, list[str]] = {finding: [] for finding in Finding}
    for name, each in found.items():
        for finding in each:
            queues[finding].append(name)
    return [Clause(finding, names) for finding, names in queues.items() if names]
