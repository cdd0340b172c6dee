"""Enqueueing, and how soon work starts after it or after a resume."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

from bench.results import Row, interleaved
from bench.rig import Rig


def against(
    rig: Rig, work: str, unit: str, peer: str, target: float, trial: Callable[[str], float]
) -> Row:
    found = interleaved(rig.rounds, {system: partial(trial, system) for system in ("deck", peer)})
    return Row(work, unit, found["deck"], peer, found[peer], target, is_peer=True)


def enqueue(rig: Rig) -> Iterator[Row]:
    def single(system: str) -> float:
        with rig.trial(system) as trial:
            times = trial.call("enqueue_each", count=rig.size(3000))
        return (len(times) - 1) / (times[-1] - times[0])

    def bulk(system: str) -> float:
        count = rig.size(20) * 5000
        with rig.trial(system) as trial:
            return count / trial.call("enqueue_bulk", count=count, batch=5000)

    yield against(rig, "Enqueue, one at a time", "jobs/s", "django-tasks-db", 2, single)
    yield against(rig, "Enqueue, 5,000 at a time", "jobs/s", "pgqueuer", 2, bulk)


def time_to_start(rig: Rig) -> Iterator[Row]:
    def median_ms(
        function: str, system: str, count: int, poll: float = 0.1, **arguments: float
    ) -> float:
        with rig.trial(system) as trial:
            trial.env["BENCH_POLL_SECONDS"] = str(poll)
            trial.start_workers(concurrency=10)
            called = trial.call(function, count=count, **arguments)
            return 1000 * statistics.median(at - called[n] for n, at in trial.starts(count).items())

    after_enqueue = partial(median_ms, "enqueue_each", count=rig.size(80), gap=0.053)
    yield against(rig, "Idle enqueue to start, median", "ms", "pgqueuer", 1, after_enqueue)
    for poll, note in ((0.1, "at its default 100 ms"), (0.01, "every 10 ms")):
        after_resume = partial(median_ms, "resume_each", count=rig.size(20), poll=poll)
        work = f"Resume to first start, peer polling {note}"
        yield against(rig, work, "ms", "steady-queue", 5, after_resume)
