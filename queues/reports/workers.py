"""Who is working, what each runs, and whether each has confirmed the holds."""

from dataclasses import dataclass, field

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.db.targets import Target
from queues.models import Engine, Worker
from queues.reports.gates import fault
from queues.reports.queue_state import QueueState
from queues.wording.figures import Figure

LEASES = """
    SELECT worker, count(*) FROM deck_running(%(namespace)s, %(queue)s)
    WHERE worker = ANY (%(workers)s::text[]) GROUP BY 1
"""
LONGEST_SILENCE = """
    SELECT extract(epoch FROM clock_timestamp() - min(heartbeat_at))::float8
    FROM deck_running(%s, %s)
"""
CAUSES = {"pause": "Paused", "backpressure": "Backpressure", "stall": "Stalled"}


@dataclass
class WorkerState:
    worker: Worker
    silent: bool
    fault: str  # Why its gate is broken, as far as the reader may know.
    running: Figure = field(default_factory=Figure)
    draining_on: list[str] = field(default_factory=list)
    # Its queues that are held, by whether it is known to have stopped on them.
    stopped_on: list[str] = field(default_factory=list)
    unconfirmed_on: list[str] = field(default_factory=list)

    @property
    def engine(self) -> Engine:
        return Engine(self.worker.engine)


def workers(principal: Principal, target: Target, queues: list[QueueState]) -> list[WorkerState]:
    """The workers of `queues`, which are the target's, by name."""
    principal.require(Permission.VIEW, target.namespace)
    found: dict[str, WorkerState] = {}
    for queue in queues:
        gates = {gate.worker.name: gate for gate in queue.gates}
        for worker in queue.workers:
            if (state := found.get(worker.name)) is None:
                state = found[worker.name] = WorkerState(
                    worker, worker.is_silent(queue.at), fault(principal, worker)
                )
            if gate := gates.get(worker.name):
                state.running += gate.running
            if queue.is_draining(worker):
                state.draining_on.append(queue.name)
            if queue.holds:
                stopped = gate.confirmed if gate else any(hold.settled for hold in queue.holds)
                (state.stopped_on if stopped else state.unconfirmed_on).append(queue.name)
    asked = {"namespace": target.namespace, "queue": target.queue, "workers": list(found)}
    for name, leases in rows(LEASES, asked):
        found[name].running += leases
    return [found[name] for name in sorted(found)]


def matching(everyone: list[WorkerState], text: str) -> list[WorkerState]:
    """By part of a name, host, build, engine, queue, or a word such as `silent`."""
    wanted = text.strip().casefold()
    return [one for one in everyone if any(wanted in word.casefold() for word in _words(one))]


def _words(state: WorkerState) -> list[str]:
    worker = state.worker
    standing = ("silent" if state.silent else "live") + (" broken" if state.fault else "")
    standing += " retiring" if worker.retiring_since else ""
    return [worker.name, worker.host, worker.build, worker.engine, standing, *worker.queues]


def longest_silence(principal: Principal, target: Target) -> float | None:
    """The most seconds since a running job's last heartbeat. None if none is running."""
    principal.require(Permission.VIEW, target.namespace)
    seconds: float | None = rows(LONGEST_SILENCE, [target.namespace, target.queue])[0][0]
    return seconds


@dataclass(frozen=True)
class Partitions:
    """Those of one Kafka consumer that the same causes stop. No causes means fetching."""

    worker: str
    silent: bool
    broken: bool
    causes: list[str]
    names: list[str]


def partitions(queue: QueueState) -> list[Partitions]:
    found = []
    for gate in queue.gates:
        reported = {key: set(names) for key, names in gate.report.get("partitions", {}).items()}
        groups: dict[tuple[str, ...], list[str]] = {}
        for name in gate.report.get("partitions", {}).get("assigned", []):
            causes = tuple(label for key, label in CAUSES.items() if name in reported.get(key, ()))
            groups.setdefault(causes, []).append(name)
        found += [
            Partitions(gate.worker.name, gate.silent, bool(gate.worker.broken), list(causes), names)
            for causes, names in sorted(groups.items())
        ]
    return found
