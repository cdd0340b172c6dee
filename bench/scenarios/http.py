"""One HTTP worker on one connection: a job at a time, and in batches."""

import asyncio
from collections.abc import Iterator
from functools import partial

from bench.long_polls import Caller, PollingSite, drain, one_at_a_time
from bench.results import Row, interleaved
from bench.rig import Rig

SINGLY = "one at a time"


async def in_batches(size: int, caller: Caller, name: str, queue: str) -> int:
    done = 0
    poll = {"worker_id": name, "task_queue": queue, "max_tasks": size, "timeout_seconds": 0}
    while tasks := (await caller.post("worker/batch/poll", **poll))["tasks"]:
        outcomes = [
            {key: task[key] for key in ("task_id", "activity_attempt_id")}
            | {"outcome": "completed", "result": 1}
            for task in tasks
        ]
        report = await caller.post("worker/batch/report", lease_owner=name, tasks=outcomes)
        done += sum(answer["status"] == 200 for answer in report["answers"])
    return done


def http_worker(rig: Rig) -> Iterator[Row]:
    ways = {
        SINGLY: (2000, one_at_a_time),
        "10": (10_000, partial(in_batches, 10)),
        "100": (30_000, partial(in_batches, 100)),
    }

    def rate(way: str) -> float:
        jobs, work = ways[way]
        with rig.trial("deck") as trial:
            site = PollingSite(trial)
            asyncio.run(drain(site, 4, 40, work))  # Start-up is not what is timed.
            return asyncio.run(drain(site, 1, rig.size(jobs), work))

    rates = interleaved(rig.rounds, {way: partial(rate, way) for way in ways})
    for size, target in (("100", 10), ("10", None)):
        work = f"One HTTP worker, in batches of {size}"
        yield Row(work, "jobs/s", rates[size], SINGLY, rates[SINGLY], target)
