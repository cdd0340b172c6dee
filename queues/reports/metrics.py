"""Prometheus metrics. All are read from the database, so every web process gives the same."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from queues.access import Principal
from queues.dispatch.gate_totals import Outcome
from queues.errors import NamespaceNotFound
from queues.limits import MAX_WORKERS, RATE_LIMIT
from queues.models import Engine
from queues.models.jobs import FINISHED_STATES, LIVE_STATES
from queues.reports.narrow_metrics import narrow_metrics
from queues.reports.queue_state import QueueState
from queues.reports.queues import Overview, overview, visible_namespaces
from queues.reports.stopping import jobs_in
from queues.reports.task_metrics import task_metrics

LABELS = ["namespace", "queue"]


def _pause_age(queue: QueueState, *, open_ended: bool = False) -> float:
    since = [hold.since for hold in queue.pauses if not (open_ended and hold.deadline)]
    return (queue.at - min(since, default=queue.at)).total_seconds()


def _rate(queue: QueueState) -> float | None:
    count, period = queue.limits.rate_limit, queue.limits.rate_period_seconds
    return count / period if count and period and queue.in_force(RATE_LIMIT) else None


def _outcomes(queue: QueueState) -> list[str]:
    """Those that something counts, or has counted."""
    counting = {gate.worker.engine for gate in queue.gates if gate.sends_totals}
    outcomes = set(queue.entered) - set(LIVE_STATES)
    if queue.stores_jobs:
        outcomes.update(FINISHED_STATES)
    if counting - {Engine.KAFKA}:
        outcomes.update([Outcome.SUCCEEDED, Outcome.FAILED])
    if Engine.KAFKA in counting:
        outcomes.add(Outcome.DELIVERED)
    return sorted(map(str, outcomes))


def _backpressure(queue: QueueState) -> bool:
    return any(
        gate.report.get("partitions", {}).get("backpressure")
        for gate in queue.gates
        if gate.trusted
    )


# A reading of None leaves that queue out.
GAUGES: dict[str, tuple[str, Callable[[QueueState], float | None]]] = {
    "deck_consume_pause_active": ("1 while a pause holds the queue.", lambda q: bool(q.pauses)),
    "deck_pause_age_seconds": ("Age of the oldest live pause, or 0.", _pause_age),
    "deck_open_ended_pause_age_seconds": (
        "Age of the oldest live pause that has no deadline, or 0.",
        lambda q: _pause_age(q, open_ended=True),
    ),
    "deck_queue_active": ("0 while the active flag is off.", lambda q: q.limits.active),
    "deck_queue_drained": ("1 while it is held and nothing runs.", lambda q: q.drained),
    "deck_jobs_waiting": (
        "Jobs that are due, and gates' backlogs. Absent while Deck knows nothing of it.",
        lambda q: q.waiting.measured,
    ),
    "deck_jobs_waiting_unknown": ("1 while more may be waiting.", lambda q: not q.waiting.known),
    "deck_jobs_scheduled": (
        "Jobs that are not due yet. Absent while Deck knows nothing of it.",
        lambda q: q.scheduled.at_least if q.stores_jobs else q.scheduled.measured,
    ),
    "deck_jobs_running": (
        "Jobs running, on gated workers too. Absent while Deck knows nothing of it.",
        lambda q: q.running.measured,
    ),
    "deck_jobs_running_unknown": ("1 while more may be running.", lambda q: not q.running.known),
    "deck_jobs_overdue": (
        "Jobs that are still running after a deadline.",
        lambda q: jobs_in(q.overdue) if q.stores_jobs else None,
    ),
    "deck_jobs_cancelling": (
        "Jobs that are still running after a cancel.",
        lambda q: jobs_in(q.cancelling) if q.stores_jobs else None,
    ),
    "deck_oldest_wait_seconds": (
        "The longest wait, for a worker, or 0. Absent where the engine does not know.",
        lambda q: (q.oldest_wait_seconds or 0) if q.stores_jobs or q.wait_known else None,
    ),
    "deck_group_wait_seconds": (
        "The longest wait for a group's limit. Absent while no job is known to wait for one.",
        lambda q: q.group_wait_seconds,
    ),
    "deck_narrow_wait_seconds": (
        "The longest wait for a task's limit, or a task's or group's pause. Absent with none.",
        lambda q: q.narrow_wait_seconds,
    ),
    "deck_jobs_finished_unknown": (
        "1 while jobs may be ending uncounted.",
        lambda q: not q.gate_jobs.outcomes_known,
    ),
    "deck_max_workers": (
        "The cap, where one is in force.",
        lambda q: q.limits.max_workers if q.in_force(MAX_WORKERS) else None,
    ),
    "deck_rate_limit_per_second": ("The rate limit, where one is in force.", _rate),
    "deck_limit_unconfirmed": (
        "1 while a cap or rate limit is set, but gated workers may exceed it.",
        lambda q: bool(q.limit_progress and not q.limit_progress.in_force),
    ),
    "deck_gates_not_enforcing_limits": (
        "Gated workers that would ignore a cap or rate limit.",
        lambda q: len(q.gates_without_limits),
    ),
    "deck_workers_live": ("Workers that are in touch.", lambda q: len(q.live_workers)),
    "deck_queue_lacks_worker": (
        "1 while nothing holds it, and work that waits or may wait has no worker.",
        lambda q: any(trouble.finding.lacks_worker for trouble in q.troubles),
    ),
    "deck_hold_unconfirmed": (
        "1 while it is held, but work may still start.",
        lambda q: bool(q.holds) and not q.stopped,
    ),
    "deck_gates_broken": (
        "Gates that report a failure of their own code.",
        lambda q: sum(bool(gate.worker.broken) for gate in q.gates),
    ),
    "deck_gates_unconfirmed": (
        "Gated workers that have not confirmed a live hold.",
        lambda q: len(q.unconfirmed),
    ),
    "deck_backpressure_active": ("1 while backpressure stops a Kafka partition.", _backpressure),
}


class Metrics:
    """A collector over the namespaces that the principal may see."""

    def __init__(self, principal: Principal) -> None:
        self.overviews: list[Overview] = []
        for namespace in visible_namespaces(principal):
            try:
                self.overviews.append(overview(principal, namespace.name))
            except NamespaceNotFound:  # Deleted just now.
                continue
        seen = [one.namespace for one in self.overviews]
        self.narrow = list(narrow_metrics(principal, seen))
        self.tasks = list(task_metrics(principal, seen))

    def collect(self) -> Iterator[Metric]:
        queues = [([o.namespace, q.name], q) for o in self.overviews for q in o.queues]
        for name, (meaning, read) in GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=LABELS)
            for labels, queue in queues:
                if (value := read(queue)) is not None:
                    gauge.add_metric(labels, value)
            yield gauge

        finished = CounterMetricFamily(
            "deck_jobs_finished", "Jobs that Deck or a gate saw end.", labels=[*LABELS, "outcome"]
        )
        for labels, queue in queues:
            for outcome in _outcomes(queue):
                finished.add_metric([*labels, outcome], queue.entered.get(outcome, 0))
        yield finished
        yield from self.tasks

        paused = GaugeMetricFamily(
            "deck_namespace_pause_active", "1 while all of it is paused.", labels=["namespace"]
        )
        for one in self.overviews:
            paused.add_metric([one.namespace], bool(one.namespace_holds))
        yield paused
        yield from self.narrow

        if self.overviews and (first := self.overviews[0]).swept_at:
            age = max(0, (first.at - first.swept_at).total_seconds())
            yield GaugeMetricFamily("deck_sweep_age_seconds", "Since the last sweep.", age)
