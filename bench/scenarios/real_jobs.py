"""Drains as a project has them: with signal receivers, ORM queries and work for the CPU."""

from collections.abc import Callable, Iterator
from functools import partial

from bench.results import Row, against_best, interleaved
from bench.rig import Rig, Trial
from bench.scenarios.drains import SYNC_PEERS, drain, sync_peers

POOLED_JOBS = 8000
with_pool = partial(Trial.use_host_project, connections="pool")
with_defaults = partial(Trial.use_host_project, connections="default")


def receivers(rig: Rig) -> Iterator[Row]:
    def trial(system: str, *switches: str) -> Callable[[], float]:
        def prepare(trial: Trial) -> None:
            trial.env |= dict.fromkeys(switches, "1")

        return partial(drain, rig, system, 100_000, "async_job", 1000, prepare=prepare)

    trials = {
        "no receiver": trial("deck"),
        "deck": trial("deck", "BENCH_RECEIVERS"),
        "sentry": trial("deck", "BENCH_RECEIVERS", "BENCH_SENTRY"),
    }
    for peer in rig.peers("pgqueuer"):  # It has no such signals.
        trials |= {peer: trial(peer), f"{peer} with sentry-sdk": trial(peer, "BENCH_SENTRY")}
    rates = interleaved(rig.rounds, trials)
    work = "Drain async jobs, a receiver on each signal"
    if not rig.only_deck:
        yield against_best(work, "jobs/s", rates, ["pgqueuer"], 2)
    yield Row(work, "jobs/s", rates["deck"], "no receiver", rates["no receiver"], 2 / 3)
    work = "Drain async jobs, receivers and sentry-sdk"
    if not rig.only_deck:
        yield against_best(
            work, "jobs/s", rates | {"deck": rates["sentry"]}, ["pgqueuer with sentry-sdk"]
        )
    yield Row(work, "jobs/s", rates["sentry"], "without sentry-sdk", rates["deck"])


def _orm(rig: Rig, settings: str, prepare: Callable[[Trial], None], ours: int, theirs: int) -> Row:
    deck = partial(drain, rig, "deck", ours, "orm_job", 10, prepare=prepare)
    peers = sync_peers(rig, theirs, "orm_job", prepare=prepare)
    rates = interleaved(rig.rounds, {"deck": deck, **peers})
    return against_best(f"Sync jobs with an ORM query, {settings}", "jobs/s", rates, SYNC_PEERS, 2)


def orm_default(rig: Rig) -> Iterator[Row]:
    yield _orm(rig, "default database settings", with_defaults, ours=3000, theirs=500)


def orm_pool(rig: Rig) -> Iterator[Row]:
    yield _orm(rig, "Django's pool", with_pool, ours=POOLED_JOBS, theirs=3000)


def async_orm(rig: Rig) -> Iterator[Row]:
    deck = partial(drain, rig, "deck", POOLED_JOBS, concurrency=10, prepare=with_pool)
    rates = interleaved(
        rig.rounds, {"async": partial(deck, "async_orm_job"), "sync": partial(deck, "orm_job")}
    )
    work = "Async jobs with an ORM query, Django's pool"
    yield Row(work, "jobs/s", rates["async"], "sync", rates["sync"], 0.8)


def cpu_bound(rig: Rig) -> Iterator[Row]:
    deck = partial(drain, rig, "deck", 2000, "cpu_job", 10)
    rates = interleaved(rig.rounds, {"two": partial(deck, children=2), "one": deck})
    work = "CPU-bound jobs of 5 ms, `--processes 2`"
    yield Row(work, "jobs/s", rates["two"], "one process", rates["one"], 1.8)
