"""Limits across a fleet, judged by what the handlers of real workers did."""

import signal
from collections import Counter

import pytest

from tests.client.gates.engines import names, on
from tests.client.gates.record import assert_within_rate, most_at_once, of
from tests.support import wait_until

SHARE_DECK = True
pytestmark = pytest.mark.slow

LATE = {"task_acks_late": True}
FLEETS = {
    "rq": [
        {},
        {"libraries": ["rq2.0"]},
        *[{"worker_class": "deck_client.rq.GatedSimpleWorker"}] * 5,
    ],
    "celery": [
        {"pool": "prefork", "options": LATE},
        {"pool": "threads", "libraries": ["celery5.3"]},
        {"pool": "solo", "libraries": ["celery5.5"]},
        {"pool": "gevent", "libraries": ["gevent"], "options": LATE},
        {"pool": "prefork", "libraries": ["celery5.3"]},
        {"pool": "threads", "libraries": ["celery5.6"], "options": LATE},
    ],
}


class Fleet:
    """Workers of every kind, each serving a queue that has a limit and one that has none."""

    def __init__(self, engine, deck):
        self.engine, self.deck = engine, deck
        self.queue, self.unpaused = engine.queue(), engine.queue()
        self.workers, self.sent = [], []

    def join(self, kinds):
        self.workers += [self.engine.worker(self.queue, self.unpaused, **kind) for kind in kinds]

    def wait_complete(self):
        self.deck.wait_workers(self.queue, len(self.workers))

    def send(self, prefix, count, **options):
        self.engine.send(self.queue, jobs := names(prefix, count), **options)
        self.sent += jobs * (2 if options.get("task") == "retried" else 1)

    def wait_started(self, prefix, count=1):
        wait_until(lambda: len(self.engine.started(prefix)) >= count, timeout=90)

    def wait_ended(self, prefix):
        sent = Counter(name for name in self.sent if name.startswith(prefix))
        wait_until(lambda: Counter(self.engine.noted("end")) >= sent, timeout=90)

    def wait_for_other_work(self):
        """More is sent than full workers can prefetch."""
        before = len(self.engine.noted("probe"))
        self.engine.send(self.unpaused, names("probe", 40))
        wait_until(lambda: len(self.engine.noted("probe")) >= before + 10, timeout=90)

    def occupy(self, prefix):
        """The worker that runs a job which stays until it is released."""
        self.send(prefix, 1)
        self.wait_started(prefix)
        pid = of(self.engine, "start", prefix)[0]["worker"]
        return next(worker for worker in self.workers if worker.pid == pid)


@on("rq", "celery-redis-prefork", "celery-rabbitmq-prefork")
def test_a_fleet_keeps_to_its_limits_whatever_befalls_its_workers_and_deck(engine, deck):
    fleet, kinds = Fleet(engine, deck), FLEETS[engine.name]
    queue, celery = fleet.queue, engine.name == "celery"
    fleet.join(kinds[:3])
    fleet.wait_complete()
    # From the start, since a lower timeout shortens no share that was already given.
    deck.limit(queue, max_workers=1, zombie_timeout_seconds=8)

    # Workers join, and the one that has the share leaves.
    fleet.join(kinds[3:])
    fleet.send("call1", 8)
    if celery:
        fleet.send("call1eta", 4, countdown=0.5)
        fleet.send("call1retry", 2, task="retried")
        fleet.send("call1own", 3, task="limited")
    fleet.wait_ended("call1")
    fleet.wait_complete()
    leaving = fleet.occupy("stayleaving")
    fleet.send("call1during", 4)
    leaving.terminate()
    wait_until(lambda: "warm shut" in leaving.output().lower() or "solo" in leaving.args)
    fleet.wait_for_other_work()
    assert engine.started("call1during") == []
    assert engine.waiting(queue) == 4
    engine.release("stayleaving")
    fleet.wait_ended("call1")
    leaving.finish()
    fleet.workers.remove(leaving)

    # The share of a frozen worker lapses. Its task is a zombie.
    frozen = fleet.occupy("stayfrozen")
    frozen.signal_all(signal.SIGSTOP)
    fleet.send("call1frozen", 8)
    fleet.wait_started("call1frozen")
    frozen.signal_all(signal.SIGCONT)
    engine.release("stayfrozen")
    fleet.wait_ended(("call1", "stayfrozen"))
    assert most_at_once(engine, "call1", "stayleaving") == 1

    # A killed worker's share comes back, while Deck restarts.
    deck.limit(queue, max_workers=5)
    killed = fleet.occupy("staykilled")
    killed.kill_all()
    engine.release("staykilled")
    fleet.workers.remove(killed)
    fleet.join(kinds[:1])
    fleet.send("call5", 40)
    fleet.wait_started("call5")
    deck.kill()
    deck.start()
    fleet.wait_ended("call5")
    fleet.send("stayfull", 8)
    fleet.wait_started("stayfull", 5)
    fleet.wait_for_other_work()
    assert engine.waiting(queue) == 3
    engine.release("stayfull")
    fleet.wait_ended("stayfull")
    assert most_at_once(engine, "call5", "stayfull") == 5

    # A rate that comes with a resume holds from the first start.
    deck.pause(queue)
    deck.wait_confirmed(queue, workers=len(fleet.workers))
    fleet.send("callrate", 12)
    if celery:
        fleet.send("callrateeta", 4, countdown=0.5)
        fleet.send("callrateretry", 2, task="retried")
    deck.resume(queue, limits={"max_workers": None, "rate_limit": 8, "rate_period_seconds": 1})
    fleet.wait_ended("callrate")
    assert_within_rate(engine, "callrate", 8, seconds=1)

    # A late acknowledgement lets the broker deliver the killed worker's task again.
    once = Counter(name for name in engine.started() if name != "staykilled-0")
    assert once == Counter(name for name in fleet.sent if name != "staykilled-0")
    assert {start.get("retries", 0) for start in engine.events("start")} == {0}
    for worker in fleet.workers:
        assert worker.poll() is None
        assert "broken" not in worker.output()
    if celery:  # Only a message that comes due, or meets a busy machine, is received again.
        received = sum(map(engine.received, [*fleet.workers, leaving, killed]))
        assert received - len(engine.noted("probe")) < 10 * len(fleet.sent)


@on("kafka-cooperative")
def test_consumers_share_a_rate_with_no_rebalance(engine, deck):
    queue = engine.queue()
    workers = [engine.worker(queue) for _ in range(3)]

    def assigned():
        owned = Counter()
        for sign, event in [(1, "assign"), (-1, "revoke")]:
            for each in engine.events(event):
                owned[each["pid"]] += sign * len(each["partitions"])
        return sorted(owned[worker.pid] for worker in workers)

    wait_until(lambda: assigned() == [1, 1, 2], timeout=90)
    revoked = engine.events("revoke")
    deck.limit(queue, rate_limit=10, rate_period_seconds=1)
    engine.send(queue, jobs := names("job", 400))
    wait_until(lambda: len(engine.started()) >= 45, timeout=90)
    deck.pause(queue)
    deck.wait_drained(queue)
    assert_within_rate(engine, "job", 10, seconds=1)
    wait_until(lambda: sum(engine.committed(queue)) == len(engine.started()))

    deck.resume(queue, limits={"rate_limit": None})
    engine.assert_handled_once(jobs)
    assert engine.events("revoke") == revoked
    for partition in range(4):
        assert [job for job in engine.started() if job in jobs[partition::4]] == jobs[partition::4]


@on("rq", "celery-redis-threads")
def test_a_limited_queue_gets_its_turn_on_a_worker_that_is_never_idle(engine, deck):
    queue, other = engine.queue(), engine.queue()
    engine.send(other, names("call", 1000))
    engine.worker(queue, other)
    deck.wait_workers(queue, 1)
    deck.limit(queue, max_workers=1, rate_limit=5, rate_period_seconds=1)
    engine.send(queue, jobs := names("job", 2))
    engine.wait_for(jobs)
    assert engine.waiting(other) > 0
