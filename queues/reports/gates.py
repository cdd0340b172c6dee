"""What a queue's gates have reported, and how much of it still holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from queues.access import Permission, Principal
from queues.dispatch.gates import QueueReport
from queues.limits import Limit
from queues.models import Engine, Worker
from queues.wording.figures import Figure


@dataclass(frozen=True)
class Gate:
    worker: Worker
    report: QueueReport
    silent: bool
    # It is in touch and working, and has stopped for a hold that is live now.
    confirmed: bool
    # It keeps to the queue's present limits. If it has fallen silent since, it still does.
    confirmed_limits: bool = False

    def ignores(self, limits: Iterable[Limit]) -> bool:
        """Whether one of these is meant for its engine, and it has not said that it enforces it."""
        enforces = self.worker.details.get("enforces", ())
        return any(
            self.worker.engine in limit.enforced_by and limit.name not in enforces
            for limit in limits
        )

    @property
    def trusted(self) -> bool:
        """Its report describes the present."""
        return not self.silent and not self.worker.broken

    @property
    def sends_totals(self) -> bool:
        return "sends_totals" in self.worker.details

    @property
    def running(self) -> Figure:
        return Figure(self.report["running"]) if self.trusted else Figure(known=False)

    @property
    def measured_at(self) -> datetime:
        """When it asked the broker. A gate that does not say is taken to have just done so."""
        age = timedelta(seconds=self.report.get("measured_seconds_ago") or 0)
        return self.worker.last_seen_at - age

    @property
    def measures(self) -> set[str]:
        """What its backlog covers: a Kafka consumer's own partitions, or else the whole queue."""
        if "partitions" in self.report:
            return set(self.report["partitions"]["assigned"])
        return {self.worker.name if self.worker.engine == Engine.KAFKA else ""}


def error_type(broken: str) -> str:
    found = re.match(r"[\w.]+(?=:|$)", broken)
    return found[0] if found else "Error"


def fault(principal: Principal, worker: Worker) -> str:
    """Why its gate is broken, or empty. A message may quote a payload, so viewers get none."""
    if not worker.broken or principal.may(Permission.INSPECT, worker.namespace):
        return worker.broken
    return error_type(worker.broken)


class Reading(NamedTuple):
    jobs: int
    at: datetime


def backlog(gates: list[Gate]) -> Figure:
    """Of one engine's gates. It is known while some trusted gate measures each part."""
    readings, measured = _readings(gate for gate in gates if gate.trusted)
    known = bool(measured) and all(gate.measures <= measured for gate in gates)
    return Figure(sum(reading.jobs for reading in readings), known)


def last_backlog(gates: list[Gate]) -> Reading | None:
    """Of one engine's gates, however old their reports. Its time is that of the oldest used."""
    readings, _ = _readings(gates)
    if not readings:
        return None
    return Reading(sum(one.jobs for one in readings), min(one.at for one in readings))


def _readings(gates: Iterable[Gate]) -> tuple[list[Reading], set[str]]:
    """Newest first, with no part of the queue counted twice; and the parts that they cover."""
    readings: list[Reading] = []
    measured: set[str] = set()
    for gate in sorted(gates, key=lambda gate: gate.measured_at, reverse=True):
        count, parts = gate.report["backlog"], gate.measures
        if count is not None and parts and measured.isdisjoint(parts):
            readings.append(Reading(count, gate.worker.last_seen_at))
            measured |= parts
    return readings, measured
