"""Jobs that are overdue or cancelled and still run, and what they keep from running."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.dispatch.workers import leases_of
from queues.models import Engine, Job, Worker

if TYPE_CHECKING:
    from queues.reports.queue_state import QueueState

STOPPING = """
    SELECT queue, worker, task, stop = 'cancelled', count(*) FROM deck_running(%s, NULL)
    WHERE stop IS NOT NULL GROUP BY 1, 2, 3, 4
"""


class Stopping(NamedTuple):
    """Some of one worker's running jobs."""

    queue: str
    worker: str
    task: str
    cancelled: bool  # Else overdue.
    jobs: int


def add_stopping(namespace: str, queues: dict[str, "QueueState"]) -> None:
    """The queues have their counts and workers already."""
    if not any(queue.counts["running"] or queue.engines_waiting for queue in queues.values()):
        return
    by_worker = defaultdict(list)
    for some in map(Stopping._make, rows(STOPPING, [namespace])):
        by_worker[some.worker].append(some)
        if queue := queues.get(some.queue):
            (queue.cancelling if some.cancelled else queue.overdue).append(some)
    for queue in queues.values() if by_worker else ():
        if queue.oldest_wait_seconds is not None and not queue.holds and not queue.at_limit:
            queue.slots_taken_by = _slots_taken_by(queue, by_worker)


def _slots_taken_by(queue: "QueueState", by_worker: dict[str, list[Stopping]]) -> list[str]:
    """Other queues, if their stopping jobs have more of its workers' slots than are left."""
    others: list[Stopping] = []
    left = 0
    for worker in queue.able_workers:
        here = by_worker.get(worker.name, [])
        others += (some for some in here if some.queue != queue.name)
        if not worker.retiring_since:
            left += max(0, (worker.slots or 1) - jobs_in(here))
    return sorted({some.queue for some in others}) if jobs_in(others) > left else []


def jobs_in(stopping: list[Stopping]) -> int:
    return sum(some.jobs for some in stopping)


class Neighbour(NamedTuple):
    namespace: str
    id: int
    task: str


@dataclass(frozen=True)
class Stop:
    """Why one running job should stop, and what its end waits for."""

    reason: str  # "cancelled", or the name of the deadline that passed.
    worker: Worker | None  # None unless it is in touch.
    # The worker's jobs that may go on, and how many more are where the reader may not look.
    neighbours: list[Neighbour]
    hidden: int


def stop_of(principal: Principal, job: Job, queue: "QueueState") -> Stop | None:
    if job.worker is None:
        return None
    leases = leases_of(job.namespace, job.worker)
    if not (reason := next((one.stop for one in leases if one.id == job.id), None)):
        return None
    worker = next((one for one in queue.live_workers if one.name == job.worker), None)
    found = list(_neighbours(job.worker)) if worker and job.engine == Engine.DJANGO else []
    shown = [one for one in found if principal.may(Permission.VIEW, one.namespace)]
    return Stop(reason, worker, shown, len(found) - len(shown))


def _neighbours(name: str) -> Iterator[Neighbour]:
    """One process has the same name in each namespace that it serves."""
    served = Worker.objects.filter(name=name, engine=Engine.DJANGO).order_by("namespace")
    for namespace in served.values_list("namespace", flat=True):
        for lease in leases_of(namespace, name):
            if not lease.stop:
                yield Neighbour(namespace, lease.id, lease.task)
