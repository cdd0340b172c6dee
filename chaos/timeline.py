"""What held each queue, task and group and when, worked out from the requests that were sent."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from chaos import plan
from chaos.records import Evidence, LeaseChange, Request

CHANGED = ("paused", "deadline_moved", "resumed", "changed")
LIMITS = {"cap": "max_workers", "rate": "rate_limit"}  # With their names in the API.


class Span(NamedTuple):
    request: Request
    start: float
    end: float


def spans(evidence: Evidence) -> Iterator[Span]:
    """Each change lasts until the next one to the same control, or until its deadline.

    The audit gives only the moment, which `checks` holds against the sender's clock, and says
    which unanswered requests got through.
    """
    audited = {row.actor: row.at for row in evidence.audit}
    by_control = defaultdict(list)
    for request in evidence.requests:
        acknowledged = request.answered if request.outcome in CHANGED else None
        if (at := audited.get(request.actor, acknowledged)) is not None:
            limit = request.action in LIMITS and request.action
            by_control[request.target, request.key, limit].append((at, request))
    for changes in by_control.values():
        changes.sort(key=lambda change: change[0])
        ends = [*(at for at, _ in changes[1:]), math.inf]
        for (at, request), end in zip(changes, ends, strict=True):
            if request.action == "pause" and request.value:
                end = min(end, at + request.value)
            yield Span(request, at, end)


def holds(evidence: Evidence) -> list[Span]:
    return [span for span in spans(evidence) if span.request.action in ("pause", "deactivate")]


def caps(evidence: Evidence) -> list[Span]:
    return [s for s in spans(evidence) if s.request.action == "cap" and s.request.value is not None]


def task_rates(evidence: Evidence) -> list[Span]:
    rates = (span for span in spans(evidence) if span.request.action == "rate")
    return [s for s in rates if s.request.value and s.request.target in plan.NARROW_TASKS]


class Claim(NamedTuple):
    lease: LeaseChange
    running: int  # In the target once it had committed, itself included.


class Claims:
    def __init__(self, evidence: Evidence) -> None:
        running: Counter[str | None] = Counter()
        self._by_target: dict[str | None, list[Claim]] = defaultdict(list)
        for lease in evidence.leases:
            for target in lease.targets:
                running[target] += lease.change
                if lease.change > 0:
                    self._by_target[target].append(Claim(lease, running[target]))

    def between(self, target: str | None, start: float, end: float) -> list[Claim]:
        claims, when = self._by_target[target], attrgetter("lease.committed")
        return claims[bisect_right(claims, start, key=when) : bisect_left(claims, end, key=when)]
