"""How fast a backlog of no-op jobs goes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bench import seed
from bench.results import Row, against_best, interleaved
from bench.rig import Rig, Trial

# How many processes each gets. django-tasks-db has no threads, and more would only share the cores.
SYNC_PEERS = {"procrastinate": 1, "django-tasks-db": 4, "steady-queue": 1, "dj-queue": 1}


def drain(
    rig: Rig,
    system: str,
    count: int,
    task: str,
    concurrency: int,
    processes: int = 1,
    prepare: Callable[[Trial], object] = lambda trial: None,
    children: int = 1,
    **fill: Any,
) -> float:
    count = rig.size(count)
    served = {"queues": [f"queue-{n}" for n in range(fill["queues"])]} if "queues" in fill else {}
    with rig.trial(system) as trial:
        trial.env["BENCH_POLL_SECONDS"] = "0.01"
        prepare(trial)
        trial.start_workers(processes, concurrency=concurrency, children=children, **served)
        trial.call("fill", count=count, task=task, **fill)
        return trial.drain_rate(count)


def _against_pgqueuer(rig: Rig, work: str, target: float | None = None, **options: Any) -> Row:
    rates = interleaved(
        rig.rounds,
        {
            name: partial(drain, rig, name, task="async_job", **options)
            for name in ("deck", *rig.peers("pgqueuer"))
        },
    )
    return against_best(work, "jobs/s", rates, ["pgqueuer"], target)


def async_drain(rig: Rig) -> Iterator[Row]:
    for processes in (1, 2):
        work = f"Drain async jobs, 1,000 in flight, {processes} process{'es' * (processes > 1)}"
        yield _against_pgqueuer(rig, work, 2, count=150_000, concurrency=1000, processes=processes)


def sync_peers(rig: Rig, count: int, task: str, **options: Any) -> dict[str, Callable[[], float]]:
    return {
        peer: partial(drain, rig, peer, count, task, 10, SYNC_PEERS[peer], **options)
        for peer in rig.peers(*SYNC_PEERS)
    }


def sync_drain(rig: Rig) -> Iterator[Row]:
    deck = partial(drain, rig, "deck", 15_000, "sync_job", 10)
    rates = interleaved(
        rig.rounds,
        {
            "deck": deck,
            "capped": partial(deck, prepare=seed.far_cap),
            **sync_peers(rig, 4000, "sync_job"),
        },
    )
    yield against_best("Drain sync jobs, 10 threads", "jobs/s", rates, SYNC_PEERS, 5)
    work = "The same, with a cap that is never reached"
    yield Row(work, "jobs/s", rates["capped"], "no cap", rates["deck"], 0.8)


def supervisor(rig: Rig) -> Iterator[Row]:
    """A child needs nothing from its supervisor while all is well, so it can be timed without."""
    count = rig.size(100_000)
    memory = []

    def rate(*, supervised: bool) -> float:
        with rig.trial("deck") as trial:
            [process] = trial.start_workers(concurrency=1000)
            if not supervised:
                process.suspend()
            trial.call("fill", count=count, task="async_job")
            found = trial.drain_rate(count)
            memory.append(process.memory_full_info())
            return found

    rates = interleaved(
        rig.rounds,
        {"running": partial(rate, supervised=True), "suspended": partial(rate, supervised=False)},
    )
    work = "Drain async jobs under a supervisor"
    yield Row(work, "jobs/s", rates["running"], "with it suspended", rates["suspended"], 0.95)
    for kind, field in (("resident", "rss"), ("not shared with its child", "uss")):
        peak = max(getattr(one, field) for one in memory) / 1e6
        yield Row(f"The supervisor's memory, {kind}", "MB", peak, "limit", 60, 1)


def adverse_drain(rig: Rig) -> Iterator[Row]:
    deck = partial(drain, rig, "deck", 15_000, "sync_job", 10)
    rates = interleaved(
        rig.rounds,
        {
            "clean": deck,
            "Drain beside 1,000,000 paused and 1,000,000 scheduled jobs": partial(
                deck, prepare=partial(seed.bystanders, count=rig.size(1_000_000))
            ),
            "Drain on never-analysed tables": partial(
                deck, prepare=seed.no_statistics, analyse=False
            ),
        },
    )
    clean = rates.pop("clean")
    for work, rate in rates.items():
        yield Row(work, "jobs/s", rate, "clean", clean, 0.8)


def many_queues(rig: Rig) -> Iterator[Row]:
    many = partial(drain, rig, "deck", 10_000, "sync_job", 10, queues=1000)
    [rate] = interleaved(rig.rounds, {"1,000 queues": many}).values()
    yield Row("Drain 1,000 queues with one worker, 10 threads", "jobs/s", rate)


def large_payloads(rig: Rig) -> Iterator[Row]:
    work = "Drain async jobs of 100 KB, 100 in flight"
    yield _against_pgqueuer(rig, work, count=10_000, concurrency=100, padding=100_000)


def distant_database(rig: Rig) -> Iterator[Row]:
    work = "Drain async jobs, database 2 ms away"
    yield _against_pgqueuer(rig, work, count=100_000, concurrency=1000, prepare=seed.distant)
