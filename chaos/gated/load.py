"""Keeps a few jobs waiting in each gated queue, so that only Deck's controls slow the workers."""

import itertools
import json
import threading
import time

from celery import Celery
from redis import Redis
from rq import Queue

from chaos import handler, plan
from chaos.gated.task import work
from chaos.records import Run, Sent

WAITING = 5


def notes() -> list[Run]:
    return list(map(Run._make, handler.read(plan.folder(), "gated")))


class GatedLoad:
    def __init__(self, url: str, sent: dict[int, Sent]) -> None:
        self.sent, self.redis = sent, Redis.from_url(url)
        self.celery = Celery(broker=url, fixups=[], set_as_current=False)
        self.rq = {name: Queue(name, connection=self.redis) for name in plan.GATED_QUEUES}
        self._numbers = itertools.count(1)

    def feed(self, stopping: threading.Event) -> None:
        while not stopping.wait(0.2):
            for name, queue in self.rq.items():
                for _ in range(WAITING - len(self._in_celery(name))):
                    number = self._number(name, "celery")
                    self.celery.send_task("work", [number], task_id=str(number), queue=name)
                for _ in range(WAITING - queue.count):
                    number = self._number(name, "rq")
                    queue.enqueue(work, number, job_id=str(number), result_ttl=0)

    def waiting(self) -> set[int]:
        in_rq = {int(job) for queue in self.rq.values() for job in queue.job_ids}
        return in_rq.union(*map(self._in_celery, self.rq))

    def unacknowledged(self) -> set[int]:
        """Celery delivers these again after its visibility timeout, which is an hour."""
        entries = self.redis.hvals("unacked")
        return {int(json.loads(entry)[0]["headers"]["id"]) for entry in entries}

    def _in_celery(self, queue: str) -> set[int]:
        messages = self.redis.lrange(queue, 0, -1)
        return {int(json.loads(message)["headers"]["id"]) for message in messages}

    def _number(self, queue: str, engine: str) -> int:
        number = next(self._numbers)
        self.sent[number] = Sent(queue, engine, time.time())
        return number
