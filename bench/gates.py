"""What a gate costs, and how soon it confirms a pause: `python -m bench.gates`.

A gated and a plain worker take turns at equal backlogs, each frozen while the other runs, and the
cost is the median over those pairs. Confirmation is timed from the call that pauses until Deck's
row shows it, on a worker that is idle and on one that is busy.
"""

import logging
import os
import random
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import celery
import click
import django
import rq

from bench import rig
from bench.rig import Trial
from tests.client.gates import brokers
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


class Worker:
    def __init__(self, trial: Trial, case: Case, url: str, send: Send, kind: str) -> None:
        self.queue = f"{case.engine}-{case.messages}-{kind}"
        self.case, self.send = case, send
        self.marks = trial.folder / f"{self.queue}.marks"
        self.marks.touch()
        send(self.queue, [True])
        arguments = case.engine, kind, url, self.queue, case.work_seconds, self.marks
        self.pid = trial.spawn("bench.gate_worker", *map(str, arguments)).pid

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


def start_deck(trial: Trial) -> None:
    bind = f"127.0.0.1:{free_port()}"
    trial.spawn("deck", "serve", "--bind", bind)
    wait_until(lambda: "Deck is at" in (trial.folder / "log").read_text(), timeout=120)
    os.environ.update(trial.env)
    django.setup()
    logging.disable(logging.INFO)

    from queues.access import Role
    from queues.controls.access import create_token
    from tests.support.deck import admin

    token = create_token(admin, "bench", Role.WORKER, ())[1]
    # With a settings module named, Celery's workers would load Django.
    trial.env.update(DECK_URL=f"http://{bind}", DECK_TOKEN=token, DJANGO_SETTINGS_MODULE="")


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


def measure(case: Case, trial: Trial, url: str, send: Send, turns: int, pauses: int) -> str:
    plain, gated = (Worker(trial, case, url, send, kind) for kind in ("plain", "gated"))
    rates: dict[Worker, list[float]] = {plain: [], gated: []}
    for worker in rates:
        worker.freeze_when_ready()
    for turn in range(turns):
        for worker in (plain, gated) if turn % 2 else (gated, plain):
            rates[worker].append(worker.turn())
    os.killpg(gated.pid, signal.SIGCONT)
    waits = [confirmation_ms(gated, busy=bool(number % 2)) for number in range(pauses)]
    os.killpg(gated.pid, signal.SIGSTOP)
    costs = [100 * (1 - g / p) for p, g in zip(rates[plain], rates[gated], strict=True)]
    return (
        f"| {case.label} | {median(rates[plain]):,.0f} | {median(rates[gated]):,.0f} "
        f"| {median(costs):.1f}% ({min(costs):.1f} to {max(costs):.1f}) "
        f"| {median(waits):.0f} | {max(waits):.0f} |"
    )


@click.command(help=__doc__)
@click.option("--turns", default=35, type=click.IntRange(1), help="Pairs of turns for each case.")
@click.option("--pauses", default=8, type=click.IntRange(1), help="Timed pauses for each case.")
def main(turns: int, pauses: int) -> None:
    with ExitStack() as stack:
        trial = stack.enter_context(stack.enter_context(rig.start(1, 1)).trial("deck"))
        start_deck(trial)
        engines = start_brokers(stack, trial.folder)
        click.echo("| Case | Plain, /s | Gated, /s | Cost (range) | Confirmed, median ms | Most |")
        click.echo("|---|--:|--:|--:|--:|--:|")
        for case in CASES:
            click.echo(measure(case, trial, *engines[case.engine], turns, pauses))


if __name__ == "__main__":
    main()
