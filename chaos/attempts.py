"""Joins the witness's leases to the handlers' notes, and to what befell each process."""

import math
from collections import defaultdict
from typing import NamedTuple

from chaos.records import Evidence, Harm, Run


class Lease(NamedTuple):
    pid: int
    start: float
    end: float


class Leases:
    """Those of Django workers. An attempt has several if it snoozed or was given back."""

    def __init__(self, evidence: Evidence) -> None:
        numbers = {job.id: job.number for job in evidence.jobs}
        self._all: dict[tuple[int | None, int], list[Lease]] = defaultdict(list)
        for one in evidence.leases:
            if one.pid is not None:
                leases = self._all[numbers.get(one.job), one.attempt]
                if one.change > 0:
                    leases.append(Lease(one.pid, one.committed, math.inf))
                else:
                    leases[-1] = leases[-1]._replace(end=one.committed)

    def last(self, number: int, attempt: int) -> Lease | None:
        return next(reversed(self._all.get((number, attempt), ())), None)

    def of(self, run: Run) -> Lease | None:
        """The latest that had begun by then, or else the first."""
        leases = self._all.get((run.number, run.attempt), [])
        begun = [lease for lease in leases if lease.start <= run.at]
        return next(reversed(begun or leases[:1]), None)


class Harms:
    """What the run did to each process, and what its own jobs say that they did to it."""

    def __init__(self, evidence: Evidence) -> None:
        self._all: dict[int, list[Harm]] = defaultdict(list)
        for harm in evidence.harms:
            self._all[harm.pid].append(harm)
        for run in evidence.runs:
            if run.event in ("crashing", "freezing"):
                self._all[run.pid].append(Harm(run.pid, "killed", run.at))
            if run.event == "freezing":
                self._all[run.pid].append(Harm(run.pid, "frozen", run.at))

    def killed_at(self, pid: int) -> float:
        return min((one.start for one in self._all[pid] if one.kind == "killed"), default=math.inf)

    def freezes(self, pid: int, start: float, end: float) -> list[Harm]:
        found = self._all[pid]
        return [
            one for one in found if one.kind == "frozen" and one.start < end and one.end > start
        ]
