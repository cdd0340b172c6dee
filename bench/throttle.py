"""How fully gated fleets use their limits: `python -m bench.throttle`.

Every figure comes from the handlers' own record. It exits with 1 if a limit is exceeded, if less
than 90% of one is used, if a share takes over a second to reach another worker, or if a limit
costs the workers' other queue a tenth of its speed. The gevent pool needs `make libraries`.
"""

import os
import random
import signal
import sys
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import celery
import click
import rq

from bench import rig
from bench.gates import start_deck
from bench.rig import Trial
from tests.client.gates import brokers
from tests.support import wait_until

POOLS = {"prefork": 3, "threads": 3, "gevent": 3, "solo": 6}
WORKERS = {**POOLS, "rq": 6, "rq-simple": 6, "kafka": 3}
TASK_SECONDS = 0.1
RATE = 20
TOLERANCE_SECONDS = 0.1


class Run(NamedTuple):
    began: float
    ended: float
    worker: float


class Row(NamedTuple):
    what: str
    figure: str
    met: bool


class Fleet:
    def __init__(self, trial: Trial, kind: str, broker: Any) -> None:
        self.kind = self.queue = kind
        self.other = f"{kind}-other"  # Never limited.
        self._folder, self._broker = trial.folder, broker
        self._app = celery.Celery(broker=broker.url) if kind in POOLS else None
        self.send(self.queue, "ready", 1, 0)  # Creates Kafka's topic.
        arguments = kind, broker.url, str(trial.folder), self.queue, self.other
        env = trial.env
        if kind == "gevent":
            trial.env = env | {"PYTHONPATH": str(Path(sys.prefix, "libraries", "gevent"))}
        self.workers = [
            trial.spawn("bench.throttle_worker", *arguments) for _ in range(WORKERS[kind])
        ]
        trial.env = env
        wait_until(lambda: len(self._state().gates) == len(self.workers), timeout=120)

    def _state(self) -> Any:
        from tests.support.deck import state

        return state(self.queue)

    def limit(self, **values: int | None) -> None:
        from queues.controls.limits import set_limits
        from tests.support.deck import operator, target

        set_limits(operator, target(self.queue), values)
        wait_until(lambda: not (progress := self._state().limit_progress) or progress.in_force)

    def send(self, queue: str, name: str, count: int, seconds: float) -> Path:
        """Returns the file in which the handlers will note these tasks."""
        record = self._folder / f"{self.kind}-{name}"
        record.write_text("")
        for number in range(count):
            if self._app:
                self._app.send_task("handle", [record.name, seconds], queue=queue)
            elif self.kind == "kafka":
                self._broker.producer.produce(queue, record.name, partition=number % 4)
            else:
                jobs = rq.Queue(queue, connection=self._broker.client)
                jobs.enqueue("__main__.handle", record.name, seconds)
        if self.kind == "kafka":
            self._broker.producer.flush()
        return record

    def run(self, name: str, count: int, queue: str | None = None) -> list[Run]:
        record = self.send(queue or self.queue, name, count, TASK_SECONDS)
        wait_until(lambda: record.read_text().count("\n") >= count, timeout=300)
        return sorted(Run(*map(float, line.split())) for line in record.read_text().splitlines())


def per_second(runs: list[Run]) -> float:
    return (len(runs) - 1) / (runs[-1].began - runs[0].began)


def cap(fleet: Fleet, most: int, seconds: int) -> Row:
    fleet.limit(max_workers=most)
    runs = fleet.run(f"cap{most}", int(most * seconds / TASK_SECONDS))
    steps = sorted(step for run in runs for step in [(run.began, 1), (run.ended, -1)])
    peak = max(accumulate(change for _, change in steps))
    first, last = runs[0].began, runs[-1].began  # While there was a backlog.
    used = sum(min(run.ended, last) - run.began for run in runs) / (last - first) / most
    return Row(f"Cap of {most}", f"{used:.0%} used, {peak} at most", peak <= most and used >= 0.9)


def rate(fleet: Fleet, seconds: int) -> Row:
    fleet.limit(max_workers=None, rate_limit=RATE, rate_period_seconds=1)
    runs = fleet.run("rate", RATE * seconds)
    starts, used = [run.began for run in runs], per_second(runs) / RATE
    peak = max(bisect_left(starts, at + 1 - TOLERANCE_SECONDS) - n for n, at in enumerate(starts))
    figure = f"{used:.0%} used, {peak} at most in 0.9 s"
    return Row(f"Rate of {RATE} a second", figure, peak <= RATE and used >= 0.9)


def move(fleet: Fleet) -> Row:
    """From the end of a lone task to the start of the next, where that is on another worker.

    The next is sent up to 0.4 s later, so a share that stayed for longer would seldom move.
    """
    fleet.limit(max_workers=1)
    runs: list[Run] = []
    gaps: list[float] = []
    while len(gaps) < 5:
        if len(runs) == 100:
            return Row("An idle share moves", f"{len(gaps)} times in 100 tasks", met=False)
        runs += fleet.run("move", 1)
        if len(runs) > 1 and runs[-1].worker != runs[-2].worker:
            gaps.append(runs[-1].began - runs[-2].ended)
        time.sleep(random.uniform(0.2, 0.4))
    return Row("An idle share moves", f"in {max(gaps):.2f} s at most", max(gaps) <= 1)


def other_queue(fleet: Fleet, seconds: int) -> Row:
    """Beside a backlog under a slow rate, against its speed with no limit. Leaves that backlog."""
    count = int(len(fleet.workers) * seconds / TASK_SECONDS)
    fleet.limit(rate_limit=None)
    alone = per_second(fleet.run("alone", count, fleet.other))
    fleet.limit(rate_limit=1, rate_period_seconds=1)
    fleet.send(fleet.queue, "backlog", 20 * seconds, 0)
    kept = per_second(fleet.run("beside", count, fleet.other)) / alone
    return Row("Another queue", f"{kept:.0%} of its speed", kept >= 0.9)


def measure(fleet: Fleet, seconds: int) -> Iterator[Row]:
    if fleet.kind == "kafka":
        yield rate(fleet, seconds)
        return
    yield cap(fleet, 1, seconds)
    yield cap(fleet, 5, seconds)
    yield move(fleet)
    yield rate(fleet, seconds)
    yield other_queue(fleet, seconds)


@click.command(help=__doc__)
@click.argument("kinds", nargs=-1, type=click.Choice(list(WORKERS)))
@click.option("--seconds", default=10, type=click.IntRange(2), help="Of work for each figure.")
@click.option("--rabbitmq", is_flag=True, help="Run Celery on RabbitMQ, not Redis.")
def main(kinds: tuple[str, ...], seconds: int, rabbitmq: bool) -> None:
    met = True
    with ExitStack() as stack:
        trial = stack.enter_context(stack.enter_context(rig.start(1, 1)).trial("deck"))
        start_deck(trial)
        redis = stack.enter_context(brokers.run_redis(trial.folder))
        for_celery = stack.enter_context(brokers.run_rabbitmq(trial.folder)) if rabbitmq else redis
        click.echo("| Workers | Limit | Measured | Target met |\n|---|---|---|---|")
        for kind in kinds or WORKERS:
            broker = for_celery if kind in POOLS else brokers.Kafka() if kind == "kafka" else redis
            fleet = Fleet(trial, kind, broker)
            for row in measure(fleet, seconds):
                met &= row.met
                cells = f"{WORKERS[kind]} {kind}", row.what, row.figure, "Yes" if row.met else "No"
                click.echo(f"| {' | '.join(cells)} |")
            for worker in fleet.workers:
                os.killpg(worker.pid, signal.SIGKILL)
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
