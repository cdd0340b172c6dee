"""What a queue's gates say of its jobs, beyond how many wait and run."""

from collections.abc import Collection
from dataclasses import dataclass

from queues.db.queries import rows
from queues.models import Engine
from queues.reports.gates import Gate
from queues.wording.figures import Figure, total

FAILED = """
    SELECT queue, sum(failed)::bigint FROM deck_gate_failure
    WHERE namespace = %s AND queue = ANY (%s) GROUP BY 1
"""


@dataclass(frozen=True)
class GateJobs:
    """The defaults are those of a queue with no gated engine."""

    # Every gate is in touch and sends totals, so that no job ends uncounted.
    outcomes_known: bool = True
    uncounted: Collection[Engine] = ()  # Those with a gate that sends no totals.
    scheduled: Figure | int = 0
    oldest_wait_seconds: float | None = None
    wait_known: bool = True


NO_GATES = GateJobs()


def gate_jobs(by_engine: dict[Engine, list[Gate]]) -> GateJobs:
    gates = [gate for some in by_engine.values() for gate in some]
    uncounted = {Engine(gate.worker.engine) for gate in gates if not gate.sends_totals}
    in_touch = all(by_engine.values()) and not any(gate.silent for gate in gates)
    waits = [_wait(some) for some in by_engine.values()]
    return GateJobs(
        outcomes_known=in_touch and not uncounted,
        uncounted=uncounted,
        scheduled=total([_scheduled(engine, some) for engine, some in by_engine.items()]),
        oldest_wait_seconds=max(filter(None, waits), default=None),
        wait_known=None not in waits,
    )


def failed_by_queue(namespace: str, queues: list[str]) -> dict[str, int]:
    """Jobs that their engine will not try again, for as long as Failures lists them."""
    return dict(rows(FAILED, [namespace, queues])) if queues else {}


def _scheduled(engine: Engine, gates: list[Gate]) -> Figure:
    """Each Celery worker keeps its own. RQ keeps them in Redis, where every gate sees them all."""
    if engine is Engine.KAFKA:
        return Figure()
    counts = [gate.report.get("scheduled") if gate.trusted else None for gate in _newest(gates)]
    known = [count for count in counts if count is not None]
    if engine is Engine.RQ:
        return Figure(sum(known[:1]), bool(known))
    return Figure(sum(known), bool(known) and known == counts)


def _wait(gates: list[Gate]) -> float | None:
    """Of one engine's gates. None if they do not know."""
    trusted = [gate.report for gate in _newest(gates) if gate.trusted]
    for report in trusted:
        if report["backlog"] == 0:
            break  # An earlier report's oldest job has gone.
        if (seconds := report.get("oldest_wait_seconds")) is not None:
            return seconds
    return None


def _newest(gates: list[Gate]) -> list[Gate]:
    return sorted(gates, key=lambda gate: gate.measured_at, reverse=True)
