"""What gates promise, judged from the handlers' notes and from what Deck told the operator."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from chaos import plan, timeline
from chaos.attempts import Harms
from chaos.records import Evidence, Reading, Run

# What a kill can take from an engine with no gate: the jobs that it has acknowledged, and for
# Celery one more that Redis was just sending.
LOST_TO_A_KILL = {"celery": plan.CELERY_SLOTS + 1, "rq": 1}


class Confirmed(NamedTuple):
    reading: Reading
    runs: list[Run]  # The queue's notes from then on, while the control lasted.


def confirmed_pauses(evidence: Evidence) -> Iterator[Confirmed]:
    """Deck may have meant any hold that was in force, so only the first to end counts."""
    holds = timeline.holds(evidence)
    for reading in evidence.gated.readings:
        ends = [
            end
            for request, start, end in holds
            if request.queue in (reading.queue, None)
            and start < reading.answered
            and end > reading.asked
        ]
        if reading.stopped and ends and min(ends) > reading.answered:
            yield Confirmed(reading, notes(evidence, reading.queue, reading.answered, min(ends)))


def notes(evidence: Evidence, queue: str, start: float, end: float) -> list[Run]:
    gated = evidence.gated
    return [r for r in gated.runs if start < r.at < end and gated.sent[r.number].queue == queue]


def pauses_hold(evidence: Evidence) -> Iterator[str]:
    """A job that was handed to a pool counts as running, and may have yet to write its start."""
    for reading, runs in confirmed_pauses(evidence):
        if len(jobs := {run.number for run in runs}) > reading.running:
            yield (
                f"Gated jobs {sorted(jobs)} ran after {reading.queue} read as paused "
                f"with {reading.running} running, at {reading.answered:.3f}."
            )


def none_lost_or_repeated(evidence: Evidence) -> Iterator[str]:
    gated, harms = evidence.gated, Harms(evidence)
    starts = [run for run in gated.runs if run.event == "started"]
    for number, times in Counter(run.number for run in starts).items():
        if times > 1:
            yield f"Gated job {number} ran {times} times."
    ended = {run.number for run in gated.runs if run.event == "succeeded"}
    pids = {run.number: run.pid for run in starts}
    lost: Counter[str] = Counter()
    for number in gated.sent.keys() - ended:
        _, engine, sent_at = gated.sent[number]
        if number in pids and harms.killed_at(pids[number]) == math.inf:
            yield f"Gated job {number} was cut short in a process that nobody killed."
        elif sent_at > max(gated.kills[engine], default=0):
            yield f"Gated job {number} never ran, and no kill explains it."
        elif number not in gated.in_broker:
            lost[engine] += 1
    for engine, jobs in lost.items():
        if jobs > (kills := len(gated.kills[engine])) * LOST_TO_A_KILL[engine]:
            yield f"{jobs} {engine} jobs were lost to {kills} kills."
