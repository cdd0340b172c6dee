"""What gates promise, judged from the handlers' notes and from what Deck told the operator."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from chaos import plan, timeline
from chaos.attempts import Harms
from chaos.records import Evidence, Reading, Run

# What a kill can take from an engine with no gate: the jobs that it has acknowledged, and for
# Celery one more that Redis was just sending.
LOST_TO_A_KILL = {"celery": plan.CELERY_SLOTS + 1, "rq": 1}
# A start time is good for 100 ms. The rest is for a busy machine to reach the handler's first line.
EARLY_SECONDS = 1.1
# A job that was handed over just as its worker froze begins within this long of its waking.
WAKING_SECONDS = 1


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
            if request.target in (reading.queue, None)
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


def in_force(reading: Reading, limit: str) -> int | None:
    """A lowered cap lets running jobs finish, and one of those may have yet to write its start."""
    if limit == "rate":
        return reading.rate
    return reading.cap if reading.cap and reading.running <= reading.cap else None


class Start(NamedTuple):
    at: float
    until: float  # It certainly ran until then.


def confirmed_limits(evidence: Evidence, limit: str) -> Iterator[tuple[Reading, int, list[Start]]]:
    """The first reading to show each value in force, the value, and the queue's starts.

    They last until the limit was changed, and include those that were running at the reading.
    """
    starts = _starts(evidence)
    for request, start, end in timeline.spans(evidence):
        if request.action == limit and request.value:
            for reading in evidence.gated.readings:
                if (reading.queue, in_force(reading, limit)) == (
                    request.target,
                    request.value,
                ) and start < reading.asked < reading.answered < end:
                    found = starts[reading.queue]
                    during = [one for one in found if one.until > reading.answered and one.at < end]
                    yield reading, request.value, during
                    break


def _starts(evidence: Evidence) -> dict[str, list[Start]]:
    """By queue, those of Deck's own jobs included. A worker that has just woken is a zombie."""
    gated, harms = evidence.gated, Harms(evidence)
    runs = [(gated.sent[run.number].queue, run) for run in gated.runs]
    runs += [(evidence.submitted[run.number].queue, run) for run in evidence.runs]
    starts = defaultdict(list)
    for queue, run in sorted(runs, key=lambda pair: pair[1].at):
        if run.event == "started" and not harms.freezes(run.pid, run.at - WAKING_SECONDS, run.at):
            until = min(run.at + plan.GATED_SECONDS, harms.killed_at(run.pid))
            starts[queue].append(Start(run.at, until))
    return starts


def under_caps(evidence: Evidence) -> Iterator[tuple[Reading, int, float, int]]:
    """For each start under a confirmed cap: the cap, the time, and how many were then running."""
    for reading, cap, starts in confirmed_limits(evidence, "cap"):
        running: list[float] = []
        for at, until in starts:
            running = [*(end for end in running if end > at), until]
            if at > reading.answered:
                yield reading, cap, at, len(running)


def caps_hold(evidence: Evidence) -> Iterator[str]:
    for reading, cap, at, running in under_caps(evidence):
        if running > cap:
            yield f"{reading.queue} had {running} running under a cap of {cap}, at {at:.3f}."


def under_rates(evidence: Evidence) -> Iterator[tuple[Reading, int, float, float]]:
    """For each start under a confirmed rate: the rate, the time, and how much too early it was.

    That is measured from every earlier start, so it covers periods of any length. Jobs that were
    already counted as running may have yet to write their start, and so many are passed over.
    """
    for reading, rate, starts in confirmed_limits(evidence, "rate"):
        due = -math.inf
        for at in [one.at for one in starts if one.at > reading.answered][reading.running :]:
            yield reading, rate, at, max(0, due - at)
            due = max(due, at) + 1 / rate


def rates_hold(evidence: Evidence) -> Iterator[str]:
    for reading, rate, at, early in under_rates(evidence):
        if early > EARLY_SECONDS:
            yield f"{reading.queue} was {early:.1f} s ahead of {rate} a second, at {at:.3f}."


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
