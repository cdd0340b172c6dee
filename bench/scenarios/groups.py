"""Groups that may each run one job at a time, against the peers' concurrency controls."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from bench.results import Row, against_best, interleaved, rate
from bench.rig import Rig

PEERS = ("dj-queue", "steady-queue")
SMALL = 2  # Jobs in a small group. They are next to each other, so the limit always has work to do.
HUGE = 0  # The huge group's name.


class Run(NamedTuple):
    start: float
    end: float
    group: int


def _drain(rig: Rig, system: str, *, small: int, huge: int = 0) -> tuple[float, list[Run]]:
    """The rate, and every job's run. The huge group's jobs are ahead of all the others."""
    groups = [HUGE] * huge + [1 + number // SMALL for number in range(small * SMALL)]
    count = len(groups)
    with rig.trial(system) as trial:
        trial.env["BENCH_POLL_SECONDS"] = "0.01"
        trial.start_workers(concurrency=10)
        (listed := trial.folder / "groups.json").write_text(json.dumps(groups))
        trial.call("fill_groups", groups=str(listed))
        whole, starts, ends = trial.drain_rate(count), trial.starts(count), trial.ends(count)
    runs = sorted(Run(starts[number], ends[number], group) for number, group in enumerate(groups))
    free_at: dict[int, float] = {}
    for run in runs:
        if run.start < free_at.get(run.group, 0):
            raise AssertionError(f"{system} ran two jobs of group {run.group} at once.")
        free_at[run.group] = run.end
    return whole, runs


def many_groups(rig: Rig) -> Iterator[Row]:
    def trial(system: str) -> float:
        return _drain(rig, system, small=rig.size(10_000 if system == "deck" else 800))[0]

    systems = ("deck", *rig.peers(*PEERS))
    rates = interleaved(rig.rounds, {system: partial(trial, system) for system in systems})
    yield against_best("10,000 groups with a limit of 1", "jobs/s", rates, PEERS, 2)


def huge_group(rig: Rig) -> Iterator[Row]:
    small_rates: dict[str, list[float]] = defaultdict(list)

    def trial(system: str) -> float:
        huge = rig.size(2000 if system == "deck" else 300)
        whole, runs = _drain(rig, system, small=2 * huge, huge=huge)
        ends = [run.end for run in runs if run.group != HUGE]
        small_rates[system].append(rate(len(ends), max(ends) - runs[0].start))
        return whole

    systems = ("deck", *rig.peers(*PEERS))
    rates = interleaved(rig.rounds, {system: partial(trial, system) for system in systems})
    yield against_best("One huge group ahead of small ones", "jobs/s", rates, PEERS, 2)
    rates = {system: statistics.median(found) for system, found in small_rates.items()}
    yield against_best("The small groups behind that huge one", "jobs/s", rates, PEERS, 2)
