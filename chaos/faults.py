"""The faults. Each kind of process has a lane, as do bad jobs, and the lanes overlap."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from random import Random

from chaos import handler, outages, plan, tasks
from chaos.database import Database
from chaos.deploying import deploy
from chaos.gated import fleet as gates
from chaos.load import Load
from chaos.overtaking import overtake
from chaos.processes import Fleet, Process
from chaos.waiting import wait_for
from deck.postgres.cluster import Cluster
from queues.tasks.declared import AnyTask

Fault = Callable[[Random], None]


class Lane:
    """Goes through its faults in shuffled rounds."""

    def __init__(
        self, faults: Mapping[str, Fault], rest: float, seed: int, done: Counter[str]
    ) -> None:
        self.faults, self.rest, self.done = faults, rest, done
        self.random = Random(f"{seed} {min(faults)}")
        self.under_way = threading.Lock()
        done.update(dict.fromkeys(faults, 0))

    @property
    def untried(self) -> int:
        return sum(not self.done[name] for name in self.faults)

    def run(self, untried_anywhere: Callable[[], int], stopping: threading.Event) -> None:
        while not stopping.is_set():
            for name in self.random.sample(list(self.faults), len(self.faults)):
                stopping.wait(self.rest * self.random.uniform(0.5, 1.5))
                with self.under_way:
                    if stopping.is_set():
                        return
                    began = time.time()
                    self.faults[name](self.random)
                handler.write("faults", name, began, time.time())  # To read a failed run by.
                self.done[name] += 1
            # Repeats would delay the other lanes' first rounds, and a short run waits for those.
            while untried_anywhere() and not stopping.wait(0.1):
                pass


def lanes(
    fleet: Fleet,
    gated: gates.GatedFleet,
    database: Database,
    load: Load,
    seed: int,
    done: Counter[str],
) -> list[Lane]:
    django: dict[str, Fault] = {
        "supervisor killed": partial(_kill, fleet.django),
        "supervisor's child killed": partial(_kill_child, fleet.django),
        "Django worker frozen": partial(_freeze, fleet.django),
        "Django worker frozen until overtaken": lambda _: overtake(fleet, database, load),
        "rolling deploy": lambda _: deploy(fleet, load),
    }
    jobs: dict[str, Fault] = {
        "job crashes its process": partial(_bad_job, load, [tasks.crashing]),
        "job hangs": partial(_bad_job, load, [tasks.hanging, tasks.outlasting]),
        "job freezes its process": partial(_bad_job, load, [tasks.freezing]),
        "job blocks the event loop": partial(_bad_job, load, [tasks.blocking]),
    }
    http: dict[str, Fault] = {
        "HTTP worker killed": partial(_kill, fleet.http),
        "HTTP worker frozen": partial(_freeze, fleet.http),
    }
    celery, rq = (
        {
            f"{engine} worker killed": partial(gates.kill, workers),
            f"{engine} worker left and joined": partial(gates.restart, workers),
            f"{engine} worker frozen": partial(_freeze, workers),
        }
        for engine, workers in (("Celery", gated.celery), ("RQ", gated.rq))
    )
    web: dict[str, Fault] = {
        "web process killed": partial(_kill, fleet.web),
        "web process frozen": partial(_freeze, fleet.web),
        "web process restarted": partial(_restart, fleet.web),
    }
    postgres: dict[str, Fault] = {
        "PostgreSQL killed": partial(_outage, outages.killed, database.cluster),
        "PostgreSQL frozen": partial(_outage, outages.frozen, database.cluster),
        "PostgreSQL restarted": partial(_outage, outages.stopped, database.cluster),
    }
    rests: list[tuple[Mapping[str, Fault], float]] = [
        (django, 1),
        (jobs, 5),
        (http, 10),
        (celery, 7),
        (rq, 7),
        (web, 6),
        (postgres, 10),
    ]
    return [Lane(faults, rest, seed, done) for faults, rest in rests]


def _a_while(random: Random) -> None:
    """Either side of the zombie timeout."""
    time.sleep(random.uniform(0.2, 1.6) * plan.ZOMBIE_TIMEOUT)


def _kill(processes: Sequence[Process], random: Random) -> None:
    process = random.choice(processes)
    process.kill()
    process.start()


def _kill_child(workers: Sequence[Process], random: Random) -> None:
    worker = random.choice(workers)
    worker.kill_descendant(random.choice(wait_for("a child to kill", worker.descendants)))


def _bad_job(load: Load, staged: list[AnyTask], random: Random) -> None:
    """With healthy jobs that one claim is likely to take too."""
    # The first must run, even if a kill spends one attempt.
    repeated = any(job.task == staged[0].name for job in load.submitted.copy().values())
    queue = random.choice([q for q in plan.DJANGO_QUEUES if repeated or plan.MAX_ATTEMPTS[q] > 1])
    batch = [*staged, *tasks.PLAIN * 2]
    load.insist([task.using(queue_name=queue) for task in batch], seconds=1)


def _restart(processes: Sequence[Process], random: Random) -> None:
    process = random.choice(processes)
    process.stop()
    process.start()


def _freeze(processes: Sequence[Process], random: Random) -> None:
    with random.choice(processes).frozen():
        _a_while(random)


def _outage(
    outage: Callable[[Cluster], AbstractContextManager[None]], cluster: Cluster, random: Random
) -> None:
    with outage(cluster):
        _a_while(random)
