"""A gate whose own code fails says so, confirms nothing, and loses nothing."""

import threading

import pytest
import redis
import rq
from deck_client.gate import Gate, Status
from deck_client.gate.holds import Holds
from deck_client.rq import GatedSimpleWorker

from tests.client.gates.engines import names, on
from tests.support import wait_until

pytestmark = pytest.mark.slow


class Idle:
    def queues(self):
        return ["q"]

    def status(self, queue):
        return Status(stopped=True, running=0)

    def backlog(self, queue):
        return 7


class Worker(GatedSimpleWorker):
    def _install_signal_handlers(self):
        """They would replace pytest's."""

    def subscribe(self):
        """RQ's command listener can delay the end of `work` by a minute."""


@pytest.fixture
def gate(deck, reports):
    gate = Gate("rq", Idle(), deck.settings)
    yield gate
    gate.close()


def test_a_failing_engine_or_thread_takes_back_the_confirmation_until_it_recovers(
    deck, gate, reports, monkeypatch, caplog
):
    caplog.set_level("CRITICAL", "deck_client.gate")  # xdist cannot relay a lone surrogate.
    deck.pause("q")
    gate.start()
    for owner, method, error, reported in [
        (Idle, "status", AttributeError("gone"), "AttributeError: gone"),
        (Idle, "queues", KeyError(), "KeyError"),
        (Idle, "status", ValueError("a\0\n\ud800" + "b" * 999), "ValueError: a   " + "b" * 484),
        (Holds, "after", SystemExit(3), "SystemExit: 3"),
    ]:

        def fail(*_, error=error):
            raise error

        wait_until(lambda: "broken" not in reports[-1] and deck.row("q").drained)
        with monkeypatch.context() as patch:
            patch.setattr(owner, method, fail)
            deck.pause("q", key=reported[:5] + method)
            wait_until(lambda: "broken" in reports[-1])
            assert reports[-1]["broken"] == reported
            assert deck.row("q").confirmed == 0
            assert gate.held("q")
    wait_until(lambda: "broken" not in reports[-1] and deck.row("q").drained)


def test_a_worker_whose_status_never_worked_still_shows_on_its_queue(gate, reports, monkeypatch):
    monkeypatch.setattr(Idle, "status", lambda *_: 1 / 0)
    gate.start()
    assert reports[0]["broken"].startswith("ZeroDivisionError: ")
    assert list(reports[0]["queues"]) == ["q"]
    assert not gate.held("q")


def test_a_backlog_becomes_unknown_when_the_broker_stops_answering(gate, reports, monkeypatch):
    gate.start()
    wait_until(lambda: reports[-1]["queues"]["q"]["backlog"] == 7)
    answer = threading.Event()
    monkeypatch.setattr(Idle, "backlog", lambda *_: answer.wait(60) and 7)
    monkeypatch.setattr("deck_client.gate.statuses.BACKLOG_LIFETIME_SECONDS", 0.5)
    wait_until(lambda: reports[-1]["queues"]["q"]["backlog"] is None)
    answer.set()
    assert "broken" not in reports[-1]


@on("celery-redis-prefork")
@pytest.mark.parametrize("method", ["broker:Redis.hand_back", "requests:Requests._buckets"])
def test_a_celery_gate_that_fails_part_way_through_a_pause_loses_no_task(engine, deck, method):
    queue = engine.queue()
    worker = engine.probed_worker(queue, SABOTAGE=f"deck_client.celery.{method}")
    engine.send(queue, long := names("long", 2))
    engine.wait_for(long)
    engine.send(queue, prefetched := names("prefetched", 3))
    wait_until(lambda: engine.received(worker) == 5)

    deck.pause(queue)
    wait_until(lambda: "AttributeError: sabotaged" in engine.noted("report"))
    engine.release()
    engine.probe(worker)
    assert deck.row(queue).confirmed == 0
    assert worker.output().count("The gate is broken") == 1

    engine.mend()
    deck.wait_drained(queue)
    wait_until(lambda: engine.noted("report")[-1] is None)
    assert engine.waiting(queue) == 3
    deck.resume(queue)
    engine.assert_handled_once(long + prefetched)


@on("rq")
def test_an_rq_job_that_a_pause_overtook_is_kept_until_redis_takes_it_back(
    engine, deck, reports, monkeypatch
):
    queue, other = engine.queue(), engine.queue()
    engine.send(queue, names("job", 2))
    rq.Queue(other, connection=engine.broker.client).enqueue("os.getpid")
    for name in ("DECK_URL", "DECK_TOKEN"):
        monkeypatch.setenv(name, deck.env[name])

    class Overtaken(rq.Queue):
        @classmethod
        def dequeue_any(cls, *arguments, **options):
            found = super().dequeue_any(*arguments, **options)
            if found and found[1].name == queue:
                deck.pause(queue)
                wait_until(lambda: worker._engine.gate.held(queue))
            return found

        def push_job_id(self, *arguments, **options):
            if "broken" not in reports[-1]:
                raise redis.ResponseError("OOM")
            assert deck.row(queue).confirmed == 0
            super().push_job_id(*arguments, **options)

    worker = Worker([queue, other], connection=engine.broker.client, queue_class=Overtaken)
    worker.work(burst=True)
    assert "ResponseError: OOM" in [report.get("broken") for report in reports]
    waiting = rq.Queue(queue, connection=engine.broker.client).jobs
    assert [job.args[0] for job in waiting] == names("job", 2)
    assert engine.waiting(other) == 0


@on("rq")
def test_an_rq_job_is_put_back_once_though_the_reply_is_lost(engine, deck, monkeypatch):
    queue = engine.queue()
    engine.send(queue, names("job", 2))
    for name in ("DECK_URL", "DECK_TOKEN"):
        monkeypatch.setenv(name, deck.env[name])
    lost, execute = [], redis.client.Pipeline.execute

    def lose_one_reply(pipeline, *arguments, **options):
        reply = execute(pipeline, *arguments, **options)
        if not lost:
            lost.append(reply)
            raise redis.ConnectionError
        return reply

    class Overtaken(rq.Queue):
        @classmethod
        def dequeue_any(cls, *arguments, **options):
            found = super().dequeue_any(*arguments, **options)
            deck.pause(queue)
            wait_until(lambda: worker._engine.gate.held(queue))
            monkeypatch.setattr(redis.client.Pipeline, "execute", lose_one_reply)
            return found

    worker = Worker([queue], connection=engine.broker.client, queue_class=Overtaken)
    worker.work(burst=True)
    waiting = rq.Queue(queue, connection=engine.broker.client).jobs
    assert lost and [job.args[0] for job in waiting] == names("job", 2)
