"""Which queues need attention, from their state and their last few minutes."""

from dataclasses import dataclass

from queues import names
from queues.reports.findings import WORDS, Finding
from queues.reports.queue_state import QueueState
from queues.reports.recent import NO_ACTIVITY, Recent
from queues.wording.parts import short_task

FAILING_COUNT = 3
FAILING_SHARE = 0.1
BEHIND_SECONDS = 60
MOST_NAMED = 2


@dataclass(frozen=True)
class Clause:
    finding: Finding
    queues: list[str]
    task: str = ""  # The one that makes most of the trouble.

    @property
    def named(self) -> list[str]:
        return self.queues if len(self.queues) <= MOST_NAMED else []

    @property
    def predicate(self) -> str:
        return WORDS[self.finding][1 if len(self.queues) == 1 else 2]

    def __str__(self) -> str:
        subject = " and ".join(map(names.visible, self.named)) or f"{len(self.queues):,} queues"
        task = f" (task {short_task(self.task)})" if self.task else ""
        return f"{subject} {self.predicate}{task}"


def is_failing(failures: int, successes: int) -> bool:
    return failures >= max(FAILING_COUNT, FAILING_SHARE * (successes + failures))


def findings(queue: QueueState, lately: Recent) -> list[Finding]:
    """A held queue is meant to wait, so it is never behind. Nor is one that others keep waiting."""
    found = [trouble.finding for trouble in queue.troubles]
    for finding, count in (Finding.FAILING, lately.failed), (Finding.UNRUN, lately.unrun):
        if is_failing(count, lately.succeeded):
            found.append(finding)
    old = (queue.oldest_wait_seconds or 0) >= BEHIND_SECONDS or _outlasted(queue, lately)
    if old and not queue.holds and not queue.lacks_worker and not queue.unknown_tasks:
        shrinking = queue.waiting.at_least < max(lately.waiting_earlier, 0.9 * lately.waiting_peak)
        if not shrinking and not queue.slots_taken_by:
            found.append(Finding.BEHIND)
    if queue.pauses:
        found.append(Finding.PAUSED if queue.stopped else Finding.PAUSING)
    elif queue.holds and queue.has_known_work:
        found.append(Finding.INACTIVE)
    elif queue.on_trial:
        found.append(Finding.ON_TRIAL)
    return found


def findings_by_queue(
    queues: list[QueueState], lately: dict[str, Recent]
) -> dict[str, list[Finding]]:
    return {queue.name: findings(queue, lately.get(queue.name, NO_ACTIVITY)) for queue in queues}


def _outlasted(queue: QueueState, lately: Recent) -> bool:
    """Where messages carry no time: more waited over a minute ago than have been taken since."""
    if queue.wait_known or not queue.gate_jobs.outcomes_known or lately.ended_since is None:
        return False
    taken = lately.ended_since + queue.running.at_least + queue.scheduled.at_least
    return lately.waiting_earlier > taken


def verdict(found: dict[str, list[Finding]]) -> list[Clause]:
    """`found` is by queue name. No clauses means that nothing needs attention."""
    queues: dict[Finding, list[str]] = {finding: [] for finding in Finding}
    for name, each in found.items():
        for finding in each:
            queues[finding].append(name)
    return [Clause(finding, names) for finding, names in queues.items() if names]
