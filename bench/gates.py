"""What a gate costs, and how soon it confirms a pause: `python -m bench.gates`.

A gated and a plain worker take turns at equal backlogs, each frozen while the other runs, and the
cost is the median over those pairs. Confirmation is timed from the call that pauses until Deck's
row shows it, on a worker that is idle and on one that is busy.

A gated worker reports its outcomes, and Deck's count is checked. For comparison, one case has
Celery's events and Flower in the gate's place. Install the Flower named in bench/peers.txt.
"""

import logging
import os
import random
import re
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import celery
import click
import django
import httpx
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
    watched_by: str = "gate"  # Or "flower".


CASES = [
    Case("Kafka, 100 µs handler", "kafka", 5000, 0.0001),
    Case("Kafka, empty handler", "kafka", 50_000),
    Case("Celery on Redis, empty task", "celery", 400),
    Case("Celery on Redis, 1 ms task", "celery", 250, 0.001),
    Case(
        "Celery on Redis, 1 ms task, with events and Flower instead", "celery", 250, 0.001, "flower"
    ),
    Case("RQ, empty job", "rq", 40),
]


class Flower:
    def __init__(self, trial: Trial, url: str) -> None:
        port = free_port()
        self.metrics = f"http://127.0.0.1:{port}/metrics"
        # By default it would turn on the events of the plain worker too.
        options = "--address=127.0.0.1", f"--port={port}", "--enable_events=false"
        self.pid = trial.spawn("celery", "--broker", url, "flower", *options).pid
        wait_until(lambda: self.succeeded() is not None, timeout=60)

    def succeeded(self) -> int | None:
        try:
            text = httpx.get(self.metrics, trust_env=False).text
        except httpx.TransportError:
            return None
        counts = re.findall(r'^flower_events_total{.*"task-succeeded".*} (.+)', text, re.MULTILINE)
        return int(sum(map(float, counts)))


class Worker:
    def __init__(self, trial: Trial, case: Case, url: str, send: Send, kind: str) -> None:
        self.queue = f"{case.engine}-{case.messages}-{case.watched_by}-{kind}"
        self.case, self._send, self.sent = case, send, 0
        self.marks = trial.folder / f"{self.queue}.marks"
        self.marks.touch()
        self.send([True])
        arguments = case.engine, kind, url, self.queue, case.work_seconds, self.marks
        self.flower = Flower(trial, url) if kind == "flower" else None
        self.pids = [trial.spawn("bench.gate_worker", *map(str, arguments)).pid]
        self.pids += [self.flower.pid] if self.flower else []

    def send(self, marks: list[bool]) -> None:
        self.sent += len(marks)
        self._send(self.queue, marks)

    def signal(self, number: int) -> None:
        for pid in self.pids:
            os.killpg(pid, number)

    def counted(self) -> int:
        """How many messages Deck or Flower has seen end."""
        from tests.support.deck import state

        return self.flower.succeeded() if self.flower else sum(state(self.queue).entered.values())

    def freeze_when_ready(self) -> None:
        wait_until(self.marks.read_text, timeout=60)
        self.signal(signal.SIGSTOP)

    def turn(self) -> float:
        """Messages a second, after a tenth as many to warm up."""
        count = self.case.messages
        self.marks.write_text("")
        self.send([False] * (count // 10) + [True] + [False] * (count - 1) + [True])
        self.signal(signal.SIGCONT)
        wait_until(lambda: self.marks.read_text().count("\n") == 2, timeout=120)
        self.signal(signal.SIGSTOP)
        first, last = map(float, self.marks.read_text().split())
        return count / (last - first)


def confirmation_ms(worker: Worker, *, busy: bool) -> float:
    from queues.controls import pauses
    from tests.support.deck import operator, state, target

    worker.marks.write_text("")
    worker.send([True] + [False] * (worker.case.messages // 2 * busy) + [True])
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
    plain, gated = (Worker(trial, case, url, send, kind) for kind in ("plain", case.watched_by))
    rates: dict[Worker, list[float]] = {plain: [], gated: []}
    for worker in rates:
        worker.freeze_when_ready()
    for turn in range(turns):
        for worker in (plain, gated) if turn % 2 else (gated, plain):
            rates[worker].append(worker.turn())
    gated.signal(signal.SIGCONT)
    # Flower may have subscribed after the first message.
    wait_until(lambda: 0 <= gated.sent - gated.counted() <= bool(gated.flower), timeout=60)
    confirmed = "| | |"
    if not gated.flower:
        waits = [confirmation_ms(gated, busy=bool(number % 2)) for number in range(pauses)]
        confirmed = f"| {median(waits):.0f} | {max(waits):.0f} |"
    gated.signal(signal.SIGSTOP)
    costs = [100 * (1 - g / p) for p, g in zip(rates[plain], rates[gated], strict=True)]
    return (
        f"| {case.label} | {median(rates[plain]):,.0f} | {median(rates[gated]):,.0f} "
        f"| {median(costs):.1f}% ({min(costs):.1f} to {max(costs):.1f}) "
        f"{confirmed}"
    )


@click.command(help=__doc__)
@click.option("--turns", default=35, type=click.IntRange(1), help="Pairs of turns for each case.")
@click.option("--pauses", default=8, type=click.IntRange(1), help="Timed pauses for each case.")
@click.option("--only", default="", help="Run only the cases whose label has this text.")
def main(turns: int, pauses: int, only: str) -> None:
    if not (cases := [case for case in CASES if only.lower() in case.label.lower()]):
        raise click.UsageError(f"No case's label has {only!r}.")
    if any(case.watched_by == "flower" for case in cases) and not find_spec("flower"):
        raise click.UsageError('Install Flower: pip install "$(grep flower bench/peers.txt)"')
    with ExitStack() as stack:
        trial = stack.enter_context(stack.enter_context(rig.start(1, 1)).trial("deck"))
        start_deck(trial)
        engines = start_brokers(stack, trial.folder)
        click.echo("| Case | Plain, /s | Gated, /s | Cost (range) | Confirmed, median ms | Most |")
        click.echo("|---|--:|--:|--:|--:|--:|")
        for case in cases:
            click.echo(measure(case, trial, *engines[case.engine], turns, pauses))


if __name__ == "__main__":
    main()
