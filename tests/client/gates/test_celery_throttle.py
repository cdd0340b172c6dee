"""Where a message waits, and when a task begins, under a limit."""

import signal
import time

import pytest
from kombu import Queue

from queues.controls.limits import set_limits
from tests.client.gates.engines import names, on
from tests.client.gates.record import most_at_once
from tests.support import wait_until
from tests.support.deck import operator, state, target

SHARE_DECK = True
pytestmark = pytest.mark.slow


@on("celery5.3-redis-gevent", "celery-rabbitmq-gevent", "celery-redis-solo")
def test_a_lone_worker_serves_a_limited_queue_beside_one_with_no_limit(engine, deck):
    """In a fleet, the others would cover for a pool that had stopped."""
    queue = engine.queue()
    worker = engine.probed_worker(queue)
    deck.wait_workers(queue, 1)
    deck.limit(queue, max_workers=1, rate_limit=20, rate_period_seconds=1)
    engine.send(queue, now := names("call", 3))
    engine.send(queue, later := names("calllater", 2), countdown=0.2)
    engine.send(queue, ["callretried"], task="retried")
    engine.probe(worker)
    wait_until(lambda: len(engine.noted("end")) >= 7, timeout=90)
    assert most_at_once(engine, "call") == 1

    deck.limit(queue, max_workers=None, rate_limit=None)
    engine.send(queue, ["after"])
    engine.assert_handled_once([*now, *later, "callretried", "callretried", "after"])


@on("celery-quorum-threads", "celery5.4-redis-prefork")
def test_a_new_cap_counts_what_runs_and_leaves_what_waits_in_the_broker(engine, deck):
    queue = engine.queue()
    worker = engine.probed_worker(queue, options={"task_acks_late": True})
    engine.send(queue, ["stayfirst", "staysecond", *(waiting := names("call", 5))])
    wait_until(lambda: engine.received(worker) == 7 and len(engine.started()) == 2, timeout=90)

    deck.limit(queue, max_workers=1)
    engine.release("stayfirst")
    engine.probe(worker)
    wait_until(lambda: engine.waiting(queue) == 5)
    assert engine.started("call") == []
    assert engine.received(worker) == 7 + 3

    engine.release("staysecond")
    wait_until(lambda: set(waiting) <= set(engine.noted("end")), timeout=90)
    assert most_at_once(engine, "call", "staysecond") == 1
    assert engine.received(worker) == 7 + 3 + 5

    engine.broker.drop_connections()
    wait_until(lambda: worker.output().count("Connected to") >= 2, timeout=60)
    engine.send(queue, ["staythird", "callafter"])
    engine.wait_for(["staythird"])
    engine.probe(worker)
    assert engine.started("callafter") == []
    deck.limit(queue, max_workers=None)
    engine.wait_for(["callafter"])


@on("celery-redis-prefork")
def test_a_task_whose_process_misses_the_start_time_goes_back_unstarted(engine, deck):
    queue = engine.queue()
    worker = engine.worker(queue)
    worker.wait_for_output("ready.")
    deck.limit(queue, rate_limit=1, rate_period_seconds=1)
    for child in worker.children():
        child.send_signal(signal.SIGSTOP)
    engine.send(queue, jobs := names("job", 2))
    wait_until(lambda: engine.received(worker) == 2, timeout=90)
    deck.pause(queue)
    time.sleep(0.2)  # By now the second start time has passed too.
    worker.signal_all(signal.SIGCONT)
    deck.wait_drained(queue)
    wait_until(lambda: engine.waiting(queue) == 2)
    assert engine.started() == []

    deck.resume(queue)
    engine.assert_handled_once(jobs)


@on("celery-redis-prefork", "celery5.3-rabbitmq-threads")
def test_a_task_that_is_acknowledged_and_then_misses_its_start_outlasts_a_shutdown(engine, deck):
    queue = engine.queue()
    worker = engine.worker(queue, STALL_ONCE_ACCEPTED="1")
    worker.wait_for_output("ready.")
    deck.limit(queue, rate_limit=1, rate_period_seconds=1)
    engine.send(queue, ["job"])
    worker.wait_for_output("accepted and stalled")
    worker.terminate()
    worker.finish()
    assert engine.started() == []

    engine.worker(queue)
    engine.assert_handled_once(["job"])
    assert [start["retries"] for start in engine.events("start")] == [0]


@on("celery-rabbitmq-threads")
def test_a_queue_with_a_single_active_consumer_confirms_no_limit(engine, deck):
    queue = engine.queue()
    worker = engine.worker(SINGLE_CONSUMER_QUEUE=queue)
    worker.wait_for_output("ready.")
    set_limits(operator, target(queue), {"max_workers": 1})
    worker.wait_for_output("Deck cannot limit")
    deck.wait_for_a_report(queue)
    assert not state(queue).limit_progress.in_force
    single = Queue(queue, routing_key=queue, queue_arguments={"x-single-active-consumer": True})
    engine.send(single, ["job"])
    engine.wait_for(["job"])
