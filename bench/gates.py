"""What a gate costs, and how soon it confirms a pause: `python -m bench.gates`.

A gated and a plain worker take turns at equal backlogs, each frozen while the other runs, and the
cost is the median over those pairs. Confirmation is timed from the call that pauses until Deck's
row shows it, on a worker that is idle and on one that is busy.
"""

import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import celery
import click
import django
import rq

from deck.postgres.cluster import Cluster
from tests.gates import brokers
from tests.support import free_port, wait_until

Send = Callable[[str, list[bool]], None]


@dataclass(frozen=True)
class Case:
    label: str
    engine: str
    messages: int  # In one turn: about half a second's worth.
    work_seconds: float = 0


CASES = [
    Case("Kafka, 100 µs handler", "kafka", 5000, 0.0001),
    Case("Kafka, empty handler", "kafka", 50_000),
    Case("Celery on Redis, empty task", "celery", 400),
    Case("RQ, empty job", "rq", 40),
]


@contextmanager
def running(argv: list[str], env: dict[str, str], log: Path) -> Iterator[int]:
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, *argv], env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Worker:
    def __init__(
        self, stack: ExitStack, folder: Path, case: Case, url: str, send: Send, gated: str
    ):
        self.queue = f"{case.engine}-{case.messages}-{gated or 'plain'}"
        self.case, self.send = case, send
        self.marks = folder / f"{self.queue}.marks"
        self.marks.touch()
        env = os.environ | {
            "DJANGO_SETTINGS_MODULE": "",
            "GATED": gated,
            "MARKS": str(self.marks),
            "WORK_SECONDS": str(case.work_seconds),
        }
        send(self.queue, [True])
        argv = ["-m", "bench.gate_worker", case.engine, url, self.queue]
        self.pid = stack.enter_context(running(argv, env, folder / f"{self.queue}.log"))

    def freeze_when_ready(self) -> None:
        wait_until(self.marks.read_text, timeout=60)
        os.killpg(self.pid, signal.SIGSTOP)

    def turn(self) -> float:
        """Messages a second, after a tenth as many to warm up."""
        count = self.case.messages
        self.marks.write_text("")
        self.send(self.queue, [False] * (count // 10) + [True] + [False] * (count - 1) + [True])
        os.killpg(self.pid, signal.SIGCONT)
        wait_until(lambda: self.marks.read_text().count("\n") == 2, timeout=120)
        os.killpg(self.pid, signal.SIGSTOP)
        first, last = map(float, self.marks.read_text().split())
        return count / (last - first)


def confirmation_ms(worker: Worker, *, busy: bool) -> float:
    from queues.controls import pauses
    from tests.support.deck import operator, state, target

    worker.marks.write_text("")
    worker.send(worker.queue, [True] + [False] * (worker.case.messages // 2 * busy) + [True])
    wait_until(lambda: worker.marks.read_text().count("\n") >= (1 if busy else 2))
    if not busy:
        time.sleep(random.uniform(0.02, 0.12))  # anywhere in its polling cycle
    began = time.perf_counter()
    pauses.pause(operator, target(worker.queue))
    while not state(worker.queue).stopped:
        time.sleep(0.005)
    elapsed = time.perf_counter() - began
    pauses.resume(operator, target(worker.queue))
    wait_until(lambda: worker.marks.read_text().count("\n") == 2)
    return elapsed * 1000


def start_deck(stack: ExitStack, folder: Path) -> None:
    (folder / "data").mkdir()
    cluster = Cluster(folder / "data")
    stack.callback(cluster.stop)
    cluster.start()
    port = free_port()
    os.environ.update(
        DATABASE_URL=cluster.url,
        DECK_DATA_DIR=str(folder / "data"),
        DECK_NAMESPACE="default",
        DECK_URL=f"http://127.0.0.1:{port}",
        DJANGO_SETTINGS_MODULE="deck.settings",
    )
    log = folder / "deck.log"
    serve = ["-m", "deck", "serve", "--bind", f"127.0.0.1:{port}"]
    stack.enter_context(running(serve, dict(os.environ), log))
    wait_until(lambda: "Deck is at" in log.read_text(), timeout=120)
    django.setup()
    logging.disable(logging.INFO)

    from queues.access import Role
    from queues.controls.access import create_token
    from tests.support.deck import admin

    os.environ["DECK_TOKEN"] = create_token(admin, "bench", Role.WORKER, ())[1]


def start_brokers(stack: ExitStack, folder: Path) -> dict[str, tuple[str, Send]]:
    redis, kafka = stack.enter_context(brokers.run_redis(folder)), brokers.Kafka()
    app = celery.Celery(broker=redis.url)

    def to_kafka(queue: str, marks: list[bool]) -> None:
        for mark in marks:
            kafka.producer.produce(queue, b"mark" if mark else b"work", partition=0)
        kafka.producer.flush()

    def to_celery(queue: str, marks: list[bool]) -> None:
        for mark in marks:
            app.send_task("handle", [mark], queue=queue)

    def to_rq(queue: str, marks: list[bool]) -> None:
        jobs = [rq.Queue.prepare_data("__main__.handle", [mark]) for mark in marks]
        rq.Queue(queue, connection=redis.client).enqueue_many(jobs)

    return {
        "kafka": (kafka.url, to_kafka),
        "celery": (redis.url, to_celery),
        "rq": (redis.url, to_rq),
    }


def measure(case: Case, folder: Path, url: str, send: Send, turns: int, pauses: int) -> str:
    with ExitStack() as stack:
        plain, gated = (Worker(stack, folder, case, url, send, gate) for gate in ("", "gated"))
        rates: dict[Worker, list[float]] = {plain: [], gated: []}
        for worker in rates:
            worker.freeze_when_ready()
        for turn in range(turns):
            for worker in (plain, gated) if turn % 2 else (gated, plain):
                rates[worker].append(worker.turn())
        os.killpg(gated.pid, signal.SIGCONT)
        waits = [confirmation_ms(gated, busy=bool(number % 2)) for number in range(pauses)]
    costs = [100 * (1 - g / p) for p, g in zip(rates[plain], rates[gated], strict=True)]
    return (
        f"| {case.label} | {median(rates[plain]):,.0f} | {median(rates[gated]):,.0f} "
        f"| {median(costs):.1f}% ({min(costs):.1f} to {max(costs):.1f}) "
        f"| {median(waits):.0f} | {max(waits):.0f} |"
    )


@click.command(help=__doc__)
@click.option("--turns", default=9, type=click.IntRange(1), help="Pairs of turns for each case.")
@click.option("--pauses", default=8, type=click.IntRange(1), help="Timed pauses for each case.")
def main(turns: int, pauses: int) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deck-bench-")))
        start_deck(stack, folder)
        engines = start_brokers(stack, folder)
        click.echo("| Case | Plain, /s | Gated, /s | Cost (range) | Confirmed, median ms | Most |")
        click.echo("|---|--:|--:|--:|--:|--:|")
        for case in CASES:
            click.echo(measure(case, folder, *engines[case.engine], turns, pauses))


if __name__ == "__main__":
    main()
