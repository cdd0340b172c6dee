"""How the rest of a queue fares behind the backlog of a paused task."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

from bench import seed
from bench.results import Row, interleaved
from bench.rig import Rig, wait_for
from bench.scenarios.drains import drain

HELD_TASK = "bench.systems.tasks.short_job"
JOBS, THREADS = 15_000, 10
NOT_SET_ASIDE = """
    SELECT EXISTS (
        SELECT FROM deck_job WHERE namespace = 'default' AND queue = 'default' AND engine = 'django'
            AND state = 'waiting' AND NOT aside
    )
"""


def narrow_hold(rig: Rig) -> Iterator[Row]:
    count, held = rig.size(JOBS), rig.size(1_000_000)
    first_starts, setting_aside = [], []

    def behind(*, at_once: bool) -> float:
        """The queue is held until its whole backlog is there, so none of it is set aside early."""
        with rig.trial("deck") as trial:
            seed.pause(trial, queue="default")
            seed.live_jobs(trial, held, "'default'", "waiting", task=HELD_TASK)
            seed.settle(trial)
            trial.start_workers(concurrency=THREADS)
            if at_once:
                trial.call("fill", count=count, task="sync_job")
            with trial.database.transaction():
                trial.database.execute("DELETE FROM dw_task_queue_pauses")
                seed.pause(trial, task=HELD_TASK)
                trial.database.execute("SELECT deck_wake('default', NULL)")
            began = time.time()
            if not at_once:
                wait_for(lambda: not trial.one(NOT_SET_ASIDE)[0], every=1)
                setting_aside.append(time.time() - began)
                trial.call("fill", count=count, task="sync_job")
            rate = trial.drain_rate(count)
            if at_once:
                first_starts.append(min(trial.starts(count).values()) - began)
            return rate

    rates = interleaved(
        rig.rounds,
        {
            "clean": partial(drain, rig, "deck", JOBS, "sync_job", THREADS),
            "at once": partial(behind, at_once=True),
            "afterwards": partial(behind, at_once=False),
        },
    )
    work = "First start behind 1,000,000 jobs of a task that was just paused"
    yield Row(work, "ms", 1000 * statistics.median(first_starts), "limit", 1000, 1)
    yield Row("Setting those jobs aside", "s", statistics.median(setting_aside))
    yield Row("Drain behind them meanwhile", "jobs/s", rates["at once"], "clean", rates["clean"])
    work = "Drain behind them straight afterwards"
    yield Row(work, "jobs/s", rates["afterwards"], "clean", rates["clean"], 0.8)
