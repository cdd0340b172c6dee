"""Gates' real throttles against Deck's real SQL, on simulated clocks and a simulated network."""

import heapq
import itertools
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from deck_client.gate import MAX_WORKERS, RATE_LIMIT, Throttle

from queues.controls.limits import set_limits
from queues.dispatch import gates, shares
from queues.models import Engine
from tests.support.deck import operator, target

QUEUE = "default"
BOTH = (MAX_WORKERS, RATE_LIMIT)


def limit(**limits):
    set_limits(operator, target(), limits)


class Fleet:
    """`trouble` is the chance that a message is lost, that it is repeated, and that it is late."""

    def __init__(self, seed=0, trouble=0.0, latency=0.005):
        self.random = random.Random(seed)
        self.trouble, self.latency = trouble, latency
        self.now = 0.0
        self.epoch = datetime(2100, 1, 1, tzinfo=UTC) + timedelta(seconds=seed * 1000)
        self.workers = []
        self.starts = []  # (time, worker's name, tasks then running in the fleet)
        self.elsewhere = 0  # Jobs that Deck's own workers are running.
        self.requests = 0
        self.after_each_answer = lambda: None
        self._events, self._order = [], itertools.count()
        self._watching = False

    @property
    def at(self):
        return self.epoch + timedelta(seconds=self.now)

    @property
    def running(self):
        return self.elsewhere + sum(worker.running for worker in self.workers)

    def add(self, count=1, **options):
        added = [Worker(self, f"w{len(self.workers) + n}", **options) for n in range(count)]
        self.workers += added
        return added

    def later(self, seconds, action):
        heapq.heappush(self._events, (self.now + seconds, next(self._order), action))

    def run(self, seconds):
        """Returns the starts made meanwhile."""
        until, before = self.now + seconds, len(self.starts)
        while self._events and self._events[0][0] <= until:
            self.now, _, action = heapq.heappop(self._events)
            action()
        self.now = until
        return self.starts[before:]

    def send(self, arrive):
        for _ in range(1 + self._unlucky() - self._unlucky()):
            late = self.random.uniform(0, 1.5) if self._unlucky() else 0
            self.later(self.latency * self.random.uniform(0.5, 1.5) + late, arrive)

    def _unlucky(self):
        return self.random.random() < self.trouble

    def notify(self):
        """What the watches do."""

        def check():
            self._watching = False
            news = shares.with_news([("default", worker.name) for worker in self.workers])
            for worker in self.workers:
                if ("default", worker.name) in news:
                    self.send(worker.report_now)

        if not self._watching:
            self._watching = True
            self.later(0.01, check)


class Worker:
    """Its clock starts anywhere, and gains or loses up to 0.05%."""

    TIMEOUT = 1.0

    def __init__(self, fleet, name, slots=4, seconds=0.1, backlog=10**9, enforces=BOTH):
        self.fleet, self.name, self.enforces = fleet, name, enforces
        self.slots, self.seconds, self.backlog = slots, seconds, backlog
        self.running, self.held, self.cut_off = 0, False, False
        self._known = self._asked = False
        self._sequence, self._awaited, self._report_due, self._retry_at = 0, None, 0, None
        offset, speed = fleet.random.uniform(0, 1e6), 1 + fleet.random.uniform(-5e-4, 5e-4)
        self.clock = lambda: offset + fleet.now * speed
        self.throttle = Throttle(lambda queue: self.held or not self._known, clock=self.clock)
        fleet.later(fleet.random.uniform(0, 0.025), self._tick)

    def report_now(self):
        self._asked = not self.cut_off

    def _tick(self):
        self._work()
        due = self._asked or self.fleet.now >= self._report_due
        if self._awaited is None and (due or self.throttle.has_news([QUEUE])):
            self._report()
        self.fleet.later(0.025, self._tick)

    def _work(self):
        fleet = self.fleet
        while self.backlog and self.running < self.slots and self.throttle.start(QUEUE):
            self.running += 1
            self.backlog -= 1
            fleet.starts.append((fleet.now, self.name, fleet.running))
            fleet.later(self.seconds * fleet.random.uniform(0.9, 1.1), self._end)
        self.throttle.want(QUEUE, min(self.backlog, self.slots - self.running))
        if (seconds := self.throttle.ready_in(QUEUE)) and fleet.now >= (self._retry_at or 0):
            self._retry_at = fleet.now + max(seconds, 0.002)
            fleet.later(max(seconds, 0.002), self._work)

    def _end(self):
        self.running -= 1
        self.throttle.ended(QUEUE)
        self._work()

    def _report(self):
        fleet = self.fleet
        self._sequence += 1
        self._awaited = sequence = self._sequence
        self._asked, self._report_due = False, fleet.now + 3
        queues = {QUEUE: {"stopped_for": [], "running": self.running, "backlog": self.backlog}}
        self.throttle.ask(queues, [QUEUE])
        sent = self.clock()

        def serve():
            fleet.requests += 1
            if gates.report(
                "default", self.name, Engine.CELERY, sequence, queues, enforces=self.enforces
            ):
                answer = shares.share_out("default", self.name, sequence, fleet.at)
                fleet.send(lambda: receive(answer))
                fleet.notify()
                fleet.after_each_answer()

        def receive(answer):
            if self._awaited == sequence and not self.cut_off:
                self._awaited, self._known = None, True
                self.throttle.adopt(answer, sent)
                self._work()

        def give_up():
            if self._awaited == sequence:
                self._awaited, self._report_due = None, 0

        if not self.cut_off:
            fleet.send(serve)
        fleet.later(self.TIMEOUT, give_up)


def most_at_once(starts):
    return max(running for _, _, running in starts)


def most_within(starts, seconds):
    times = [at for at, _, _ in starts]
    first = most = 0
    for last, at in enumerate(times):
        while at - times[first] >= seconds:
            first += 1
        most = max(most, last - first + 1)
    return most


def by_worker(starts):
    return Counter(name for _, name, _ in starts)
