"""How fast jobs go in, plain and unique. They are run afterwards, to see that each is there."""

from collections.abc import Callable, Iterator
from functools import partial

from bench.results import Row, against_best, interleaved, rate
from bench.rig import Rig, Trial
from bench.scenarios.drains import SYNC_PEERS

BATCH = 5000


def _run_all(trial: Trial, task: str, count: int) -> None:
    if task == "unique_job":
        trial.call("enqueue_each", count=1, task=task)  # A repeat, which must add nothing.
    trial.start_workers(SYNC_PEERS.get(trial.system, 1), concurrency=1000)
    trial.starts(count)


def _rows(rig: Rig, how: str, peer: str, trial: Callable[[str, str], float]) -> Iterator[Row]:
    trials = {system: partial(trial, system, "async_job") for system in ("deck", *rig.peers(peer))}
    rates = interleaved(rig.rounds, trials | {"unique": partial(trial, "deck", "unique_job")})
    yield against_best(f"Enqueue, {how}", "jobs/s", rates, [peer], 2)
    yield Row(f"Enqueue unique jobs, {how}", "jobs/s", rates["unique"], "plain", rates["deck"], 0.7)


def enqueue(rig: Rig) -> Iterator[Row]:
    def single(system: str, task: str) -> float:
        count = rig.size(6000)
        with rig.trial(system) as trial:
            times = trial.call("enqueue_each", count=count, task=task)
            _run_all(trial, task, count)
        return rate(count, times[-1] - times[0])

    yield from _rows(rig, "one at a time", "django-tasks-db", single)


def bulk_enqueue(rig: Rig) -> Iterator[Row]:
    def bulk(system: str, task: str) -> float:
        count = rig.size(45) * BATCH
        with rig.trial(system) as trial:
            seconds = trial.call("enqueue_bulk", count=count, task=task, batch=BATCH)
            _run_all(trial, task, count)
        return rate(count, seconds)

    yield from _rows(rig, f"{BATCH:,} at a time", "pgqueuer", bulk)
