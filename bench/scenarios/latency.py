"""How soon work starts after an enqueue or a resume."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

from bench.results import Row, against_best, interleaved
from bench.rig import Rig


def against(
    rig: Rig, work: str, unit: str, peer: str, target: float, trial: Callable[[str], float]
) -> Row:
    systems = ("deck", *rig.peers(peer))
    found = interleaved(rig.rounds, {system: partial(trial, system) for system in systems})
    return against_best(work, unit, found, [peer], target)


def time_to_start(rig: Rig) -> Iterator[Row]:
    def median_ms(
        function: str, system: str, count: int, poll: float = 0.1, **arguments: object
    ) -> float:
        with rig.trial(system) as trial:
            trial.env["BENCH_POLL_SECONDS"] = str(poll)
            trial.start_workers(concurrency=10)
            called = trial.call(function, count=count, **arguments)
            return 1000 * statistics.median(at - called[n] for n, at in trial.starts(count).items())

    after_enqueue = partial(
        median_ms, "enqueue_each", count=rig.size(80), task="sync_job", gap=0.053
    )
    yield against(rig, "Idle enqueue to start, median", "ms", "pgqueuer", 1, after_enqueue)
    for poll, note in ((0.1, "at its default 100 ms"), (0.01, "every 10 ms")):
        after_resume = partial(median_ms, "resume_each", count=rig.size(20), poll=poll)
        work = f"Resume to first start, peer polling {note}"
        yield against(rig, work, "ms", "steady-queue", 5, after_resume)
