"""The faults. Workers, web processes and the database each have a lane, and the lanes overlap."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from random import Random

from chaos import outages, plan
from chaos.database import Database
from chaos.load import Load
from chaos.overtaking import overtake
from chaos.processes import Fleet, Process
from deck.postgres.cluster import Cluster

Fault = Callable[[Random], None]


class Lane:
    """Goes through its faults in shuffled rounds."""

    def __init__(
        self, faults: dict[str, Fault], rest: float, seed: int, done: Counter[str]
    ) -> None:
        self.faults, self.rest, self.done = faults, rest, done
        self.random = Random(f"{seed} {min(faults)}")
        self.under_way = threading.Lock()
        done.update(dict.fromkeys(faults, 0))

    @property
    def untried(self) -> int:
        return sum(not self.done[name] for name in self.faults)

    def run(self, stopping: threading.Event) -> None:
        while True:
            for name in self.random.sample(list(self.faults), len(self.faults)):
                stopping.wait(self.rest * self.random.uniform(0.5, 1.5))
                with self.under_way:
                    if stopping.is_set():
                        return
                    self.faults[name](self.random)
                self.done[name] += 1


def lanes(
    fleet: Fleet, database: Database, load: Load, seed: int, done: Counter[str]
) -> list[Lane]:
    workers: dict[str, Fault] = {
        "Django worker killed": partial(_kill, fleet.django),
        "Django worker restarted": partial(_restart, fleet.django),
        "Django worker frozen until overtaken": lambda _: overtake(fleet, database, load),
        "HTTP worker killed": partial(_kill, fleet.http),
        "worker frozen": partial(_freeze, [*fleet.django, *fleet.http]),
    }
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
    return [Lane(workers, 2, seed, done), Lane(web, 6, seed, done), Lane(postgres, 10, seed, done)]


def _a_while(random: Random) -> None:
    """Either side of the zombie timeout."""
    time.sleep(random.uniform(0.2, 1.6) * plan.ZOMBIE_TIMEOUT)


def _kill(processes: Sequence[Process], random: Random) -> None:
    process = random.choice(processes)
    process.kill()
    process.start()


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
