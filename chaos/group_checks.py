"""Group limits, judged by when the handlers say that they ran, and not by Deck's leases."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from chaos.plan import GROUP_LIMITS
from chaos.records import Evidence, Run
from chaos.worker_checks import ENDINGS


class Start(NamedTuple):
    group: str
    running: list[int]  # The group's jobs at that moment, this one last.


def limits_hold(evidence: Evidence) -> Iterator[str]:
    for group, running in starts(evidence):
        if len(running) > (limit := GROUP_LIMITS[group]):
            yield f"Jobs {running} of {group} ran at once, under a limit of {limit}."


def starts(evidence: Evidence) -> Iterator[Start]:
    """A handler that wrote no ending was killed at an unknown time, so only its start counts.

    A zombie is left out: its place is given away, though its code may go on.
    """
    zombies = {
        (job.number, error["attempt"])
        for job in evidence.jobs
        for error in job.errors
        if error["type"] == "zombie"
    }
    grouped = {n: job.group for n, job in evidence.submitted.items() if job.group in GROUP_LIMITS}
    runs = [
        r for r in evidence.runs if r.number in grouped and (r.number, r.attempt) not in zombies
    ]
    begun: dict[tuple[int, int, int], Run] = {}
    ends: dict[Run, float] = {}
    for run in sorted(runs, key=lambda run: run.at):
        if run.event == "started":
            begun[run.number, run.attempt, run.pid], ends[run] = run, run.at
        elif run.event in ENDINGS:
            ends[begun[run.number, run.attempt, run.pid]] = run.at

    running: dict[str, list[Run]] = defaultdict(list)
    for run in ends:
        group = grouped[run.number]
        running[group] = [*(other for other in running[group] if ends[other] > run.at), run]
        yield Start(group, [one.number for one in running[group]])
