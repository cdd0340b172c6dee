"""Deck alone, under load and at rest."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil

from bench import seed
from bench.results import Row, interleaved
from bench.rig import Rig, Trial, cpu_seconds, wait_for
from bench.site import Site

WAITING = "SELECT sum(total) FROM deck_counts() WHERE state = 'waiting'"
# Every job that started while a pause was on, by the database's clock.
LEAKS = """
    SELECT count(*) FROM deck_finished_job job JOIN dw_task_queue_pauses pause
    ON job.started_at > pause.paused_at AND job.started_at < pause.resumed_at
"""
TABS = 20
STEADY_RATE = 1000


def pause_storm(rig: Rig) -> Iterator[Row]:
    def p99(site: Site) -> float:
        nonlocal late
        times = []
        for _ in range(rig.size(1000)):
            times.append(site.control_ms("default", "pause"))
            waiting = trial.one(WAITING)[0]
            time.sleep(0.005)
            late += (waiting or 0) - (trial.one(WAITING)[0] or 0)
            site.control_ms("default", "resume")
            time.sleep(0.01)
        return statistics.quantiles(times, n=100)[-1]

    late = 0
    with rig.trial("deck") as trial:
        site = Site(trial)
        idle = p99(site)
        trial.call("fill", count=rig.size(200_000), task="short_job")
        trial.start_workers(8, concurrency=2)
        busy = p99(site)
        if not 0 < trial.one(WAITING)[0] < rig.size(198_000):
            raise AssertionError("The workers were not busy throughout.")
        if late := late + trial.one(LEAKS)[0]:
            raise AssertionError(f"{late} jobs were claimed during pauses.")
    yield Row("Claims after a pause returned, 1,000 pauses, 8 busy workers", "claims", int(late))
    yield Row("Those pauses, by API, 99th percentile", "ms", busy, "idle", idle, 0.1)


def _megabytes(processes: list[psutil.Process]) -> float:
    return max(process.memory_info().rss for process in processes) / 1e6


def steady(rig: Rig) -> Iterator[Row]:
    """The rate is fixed, so decay shows as a longer wait or a slower page."""
    seconds = rig.size(600)
    tenth = seconds / 10
    with rig.trial("deck") as trial, ThreadPoolExecutor() as pool:
        site, workers = Site(trial), trial.start_workers(concurrency=1000)[0].children()
        began = time.monotonic()
        enqueued = pool.submit(
            trial.call, "enqueue_steadily", seconds=seconds, per_second=STEADY_RATE
        )
        samples = []
        while not enqueued.done():
            page = site.page_ms("/")
            sample = (page, _megabytes(workers), _megabytes(site.web_processes))
            samples.append((time.monotonic() - began, *sample))
            time.sleep(max(0, 2 / TABS - page / 1000))
        enqueued.result()
        trial.starts(count := seconds * STEADY_RATE)
        first, last = (
            [
                1000
                * trial.one(
                    "SELECT percentile_cont(0.5) WITHIN GROUP"
                    " (ORDER BY extract(epoch FROM finished_at - enqueued_at))"
                    " FROM deck_finished_job WHERE id BETWEEN %s AND %s",
                    count * part // 10,
                    count * (part + 1) // 10,
                )[0],
                *(
                    statistics.median(s[column] for s in samples if s[0] // tenth == part)
                    for column in (1, 2, 3)
                ),
            ]
            for part in (0, 9)
        )
    names = ("enqueue to finish", "overview", "worker's memory", "web process's memory")
    for name, unit, end, start in zip(names, ("ms", "ms", "MB", "MB"), last, first, strict=True):
        work = f"Tenth minute at {STEADY_RATE:,} jobs/s with {TABS} tabs: {name}"
        yield Row(work, unit, end, "first minute", start, 1 / 1.15)
    for name, column, limit in (("worker", 2, 100), ("web process", 3, 120)):
        peak = max(sample[column] for sample in samples)
        yield Row(f"Peak memory of the {name} in that run", "MB", peak, "limit", limit, 1)


def _idle_database_ms(trial: Trial, seconds: float) -> float:
    pids = trial.database.execute(
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
        " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    ).fetchall()
    backends = [psutil.Process(pid) for (pid,) in pids]
    before = cpu_seconds(backends)
    time.sleep(seconds)
    return 1000 * (cpu_seconds(backends) - before) / seconds


def at_rest(rig: Rig) -> Iterator[Row]:
    for served in (1, 1000):
        with rig.trial("deck") as trial:
            trial.start_workers(concurrency=10, queues=[f"queue-{n}" for n in range(served)])
            queues = "1 queue" if served == 1 else f"{served:,} queues"
            work = f"Database CPU per second for an idle worker on {queues}"
            yield Row(work, "ms", _idle_database_ms(trial, rig.size(10)))

    def command_ms(*argv: str) -> float:
        began = time.perf_counter()
        program = Path(sys.executable).with_name(argv[0])
        subprocess.run([program, *argv[1:]], env=env, check=True, capture_output=True)
        return 1000 * (time.perf_counter() - began)

    with rig.trial("deck") as trial:
        site = Site(trial)
        env = trial.env | {"DECK_URL": site.url, "DECK_TOKEN": site.tokens["operator"]}
        commands = ("deckctl status", "deck --help", "deck token list")
        found = interleaved(
            rig.rounds * 2, {line: partial(command_ms, *line.split()) for line in commands}
        )
    for line, value in found.items():
        yield Row(f"`{line}`", "ms", value)


def bulk_retry(rig: Rig) -> Iterator[Row]:
    count = rig.size(100_000)
    with rig.trial("deck") as trial:
        seed.finished_jobs(trial, count, "'default'", "failed")
        seed.settle(trial)
        Site(trial)  # Its sweep does the batches.
        began = trial.call("retry_all_failed")
        wait_for(lambda: trial.one(WAITING)[0] == count, every=0.05)
        yield Row("Preview and retry 100,000 failed jobs", "s", time.time() - began)
