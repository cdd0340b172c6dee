"""What can be said of one queue at one moment."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from queues import conf, names
from queues.db.targets import Target
from queues.dispatch import holds as dispatch_holds
from queues.dispatch.holds import Hold
from queues.limits import (
    BREAKER,
    MAX_WORKERS,
    THROTTLES,
    Limit,
    LimitValues,
    Line,
    caveat,
    enforced_on,
)
from queues.models import Engine, Worker
from queues.models.engines import GATED, in_words
from queues.reports import progress
from queues.reports.gate_jobs import NO_GATES, GateJobs, gate_jobs
from queues.reports.gates import Gate, Reading, backlog, last_backlog
from queues.reports.limit_progress import LimitProgress, Share, enforcing_none, limit_progress
from queues.reports.stopping import Stopping
from queues.reports.troubles import Trouble
from queues.wording.figures import Figure, total
from queues.wording.parts import some_of


@dataclass(slots=True)
class QueueState:
    namespace: str
    name: str
    at: datetime
    limits: LimitValues
    has_row: bool
    forgot_engine: bool = False
    holds: list[Hold] = field(default_factory=list)  # Oldest first, the namespace's included.
    engines: set[Engine] = field(default_factory=set)
    engines_waiting: set[Engine] = field(default_factory=set)
    workers: list[Worker] = field(default_factory=list)  # Silent ones too, but none that left.
    live_workers: list[Worker] = field(default_factory=list)
    draining_builds: Collection[str] = ()
    gates: list[Gate] = field(default_factory=list)  # Of the gated workers.
    former_gates: list[Gate] = field(default_factory=list)  # Of those that left lately.
    gate_jobs: GateJobs = NO_GATES
    failed_on_gates: int = 0
    limits_version: int = 0
    on_trial: bool = False
    shares: Mapping[str, Share] = field(default_factory=dict)  # Of a cap, by gated worker.
    limit_progress: LimitProgress | None = None
    counts: Counter[str] = field(default_factory=Counter)  # Jobs that Deck stores, by state.
    entered: dict[str, int] = field(default_factory=dict)  # Finished ones, since the beginning.
    oldest_wait_seconds: float | None = None  # None when no job is known to have waited.
    group_wait_seconds: float | None = None  # Time spent waiting for a group is here, not above.
    narrow_wait_seconds: float | None = None  # And for a task's limit, or a narrow pause.
    only_paused_work: bool = False  # See `queues.reports.paused_work`.
    # By engine: those with jobs set aside, which none of its able workers knows.
    unknown_tasks: dict[str, list[str]] = field(default_factory=dict)
    # Running jobs that should stop.
    overdue: list[Stopping] = field(default_factory=list)
    cancelling: list[Stopping] = field(default_factory=list)
    slots_taken_by: Collection[str] = ()  # Other queues, whose such jobs keep this one waiting.
    # Those that Deck stores, and those that the gates report.
    waiting: Figure = field(init=False)
    running: Figure = field(init=False)
    troubles: list[Trouble] = field(init=False)  # Found last, from all of the above.

    @property
    def target(self) -> Target:
        return Target(self.namespace, self.name)

    @property
    def fingerprint(self) -> str:
        """Changes with the controls on this queue."""
        return dispatch_holds.fingerprint(self.holds, self.limits.by_field())

    @property
    def known(self) -> bool:
        """It has had a job or a worker, so its name is not likely a typo."""
        return bool(self.engines) or self.forgot_engine

    @property
    def pauses(self) -> list[Hold]:
        return [hold for hold in self.holds if hold.kind != "inactive"]

    @property
    def gated_engines(self) -> set[Engine]:
        return self.engines & GATED

    @property
    def stores_jobs(self) -> bool:
        """False where only gated engines have used it, so that Deck sees none of its jobs."""
        return not self.engines or not self.engines <= GATED

    @property
    def enforced_limits(self) -> list[Limit]:
        return enforced_on(self.engines)

    @property
    def limit_lines(self) -> list[Line]:
        return [self.limit_line(limit) for limit in self.enforced_limits]

    def limit_line(self, limit: Limit) -> Line:
        line = self.limits.line(limit)
        if line.is_set and not self.in_force(limit):
            return line._replace(text=f"{line.text} (not in force)")
        return line

    def in_force(self, limit: Limit) -> bool:
        """It is set, and every worker that Deck knows of keeps to it."""
        if getattr(self.limits, limit.name) is None or limit not in self.enforced_limits:
            return False
        return not self.limit_progress or limit not in self.limit_progress.not_in_force

    @property
    def gates_without_limits(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.ignores(THROTTLES)]

    @property
    def limits_warning(self) -> str:
        """Which workers would ignore a cap or rate limit. Empty if none would."""
        return enforcing_none(gates) if (gates := self.gates_without_limits) else ""

    @property
    def breaker_warning(self) -> str:
        """Which workers would neither trip a breaker nor end a trial. Empty if all would."""
        if not (deaf := [gate.worker.name for gate in self.gates if gate.ignores([BREAKER])]):
            return ""
        named = some_of(list(map(names.visible, deaf)))
        return f"The breaker and trials hear of no job in {named}: upgrade the gate there."

    @property
    def limits_caveat(self) -> str:
        return caveat(self.engines)

    @property
    def zombie_timeout_seconds(self) -> int:
        return self.limits.zombie_timeout_seconds or conf.zombie_timeout()

    @property
    def unconfirmed(self) -> list[Gate]:
        return [gate for gate in self.gates if not gate.confirmed] if self.holds else []

    @property
    def engines_without_gate(self) -> list[Engine]:
        """Deck cannot speak for these: their workers may be running with no gate."""
        if not (gated := self.gated_engines):
            return []
        return sorted(gated - {gate.worker.engine for gate in self.gates})

    def add_up(self) -> None:
        """Set `waiting`, `running` and `gate_jobs`, once the counts and the gates are in."""
        self.waiting, self.running = Figure(self.counts["waiting"]), Figure(self.counts["running"])
        if not (gated := self.gated_engines):
            return
        kept_to = self.limits.replace({MAX_WORKERS.name: 1}) if self.on_trial else self.limits
        self.limit_progress = limit_progress(
            kept_to, self.gates, self.engines_without_gate, self.shares
        )
        by_engine = {one: [g for g in self.gates if g.worker.engine == one] for one in gated}
        self.gate_jobs = gate_jobs(by_engine)
        if (wait := self.gate_jobs.oldest_wait_seconds) is not None:
            self.oldest_wait_seconds = max(wait, self.oldest_wait_seconds or 0)
        for gates in by_engine.values():
            self.waiting += backlog(gates)
            self.running += (
                total([gate.running for gate in gates]) if gates else Figure(known=False)
            )

    @property
    def failed(self) -> Figure:
        return Figure(self.counts["failed"] + self.failed_on_gates, self.failures_known)

    @property
    def failures_known(self) -> bool:
        """A Kafka gate does not see what becomes of a record."""
        return self.gate_jobs.outcomes_known and Engine.KAFKA not in self.engines

    @property
    def only_records(self) -> bool:
        return self.engines == {Engine.KAFKA}

    @property
    def scheduled(self) -> Figure:
        return Figure(self.counts["scheduled"]) + self.gate_jobs.scheduled

    @property
    def longest_wait_seconds(self) -> float | None:
        """For whatever reason."""
        waits = (self.oldest_wait_seconds, self.group_wait_seconds, self.narrow_wait_seconds)
        return max((wait for wait in waits if wait is not None), default=None)

    @property
    def wait_known(self) -> bool:
        """`oldest_wait_seconds` covers all that waits."""
        return self.gate_jobs.wait_known or self.waiting == self.counts["waiting"]

    @property
    def last_waiting(self) -> Reading | None:
        """While `waiting` is unknown: the same, with the backlogs that were last reported."""
        if self.waiting.known:
            return None
        readings = []
        for engine in self.gated_engines:
            gates = [g for g in self.gates + self.former_gates if g.worker.engine == engine]
            if (reading := last_backlog(gates)) is None:
                return None
            readings.append(reading)
        count = self.counts["waiting"] + sum(reading.jobs for reading in readings)
        return Reading(count, min(reading.at for reading in readings))

    @property
    def has_known_work(self) -> bool:
        return bool(self.waiting.at_least or self.running.at_least)

    def is_draining(self, worker: Worker) -> bool:
        return worker.build in self.draining_builds and worker.engine not in GATED

    @property
    def able_workers(self) -> list[Worker]:
        """The live ones that no build drain refuses."""
        if not self.draining_builds:
            return self.live_workers
        return [worker for worker in self.live_workers if not self.is_draining(worker)]

    @property
    def draining_count(self) -> int:
        return len(self.live_workers) - len(self.able_workers)

    @property
    def engines_lacking_worker(self) -> set[Engine]:
        return self.engines_waiting.difference([worker.engine for worker in self.able_workers])

    @property
    def lacks_worker(self) -> bool:
        """Jobs that Deck stores wait, and no live worker could take them."""
        return bool(self.engines_lacking_worker)

    @property
    def under_cap(self) -> int:
        """How many of the running jobs count against a cap, by the gates' last reports."""
        capped = (gate for gate in self.gates if gate.worker.engine in MAX_WORKERS.enforced_by)
        return self.counts["running"] + sum(gate.running.at_least for gate in capped)

    @property
    def against_cap(self) -> str:
        """To follow the number running: "of 4", "(cap 1)" or "(Django: 1 of 4)". May be empty."""
        cap, running = self.limits.max_workers, self.under_cap
        if self.on_trial:
            return "(on trial)"
        if cap is None or MAX_WORKERS not in self.enforced_limits:
            return ""
        if not self.in_force(MAX_WORKERS):
            return f"(cap {cap:,} not in force)"
        if self.engines <= MAX_WORKERS.enforced_by:
            return f"of {cap:,}" if running <= cap else f"(cap {cap:,})"
        share = f"{running:,} of {cap:,}" if running <= cap else f"{running:,}, cap {cap:,}"
        return f"({in_words(self.engines & MAX_WORKERS.enforced_by)}: {share})"

    @property
    def at_limit(self) -> bool:
        cap = self.limits.max_workers
        return cap is not None and self.under_cap >= cap

    @property
    def stopped(self) -> bool:
        """It is held, and nothing more can start on any worker that Deck knows of."""
        return (
            any(hold.settled for hold in self.holds)
            and not self.unconfirmed
            and not self.engines_without_gate
        )

    @property
    def drained(self) -> bool:
        return self.stopped and self.running == 0

    @property
    def progress(self) -> str | None:
        """How far the holds have taken effect. None when there are none."""
        return progress.sentences([self], self.stopped) if self.holds else None

    @property
    def limiting(self) -> str:
        """Such as "Limiting, 2 of 3 workers confirmed". Empty if no confirmation is awaited."""
        limits = self.limit_progress
        return f"Limiting, {limits.brief}" if limits and limits.unconfirmed else ""

    @property
    def summary(self) -> str:
        """Such as "Pausing, 2 of 3 workers confirmed", "Paused, 4 running", "No worker"."""
        if not self.holds:
            labels = (trouble.finding.label for trouble in self.troubles)
            return next(labels, self.limiting or ("On trial" if self.on_trial else "Active"))
        stopped = self.stopped
        label = "Inactive" if not self.pauses else "Paused" if stopped else "Pausing"
        return f"{label}, {progress.brief([self], stopped)}"
