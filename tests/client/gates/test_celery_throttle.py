"""Where a message waits, and when a task begins, under a limit."""

import signal
import time
from types import SimpleNamespace

import pytest
from deck_client.celery import processes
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


@pytest.mark.parametrize(
    ("engine", "start_method"),
    [
        ("celery-redis-prefork", "fork"),
        ("celery-redis-prefork", "spawn"),
        ("celery5.3-redis-prefork", "fork"),
    ],
    indirect=["engine"],
)
def test_a_task_whose_process_misses_the_start_time_goes_back_unstarted(engine, deck, start_method):
    queue = engine.queue()
    worker = engine.worker(queue, options={"worker_pool_start_method": start_method})
    engine.send(queue, both := names("stayup", 2))  # Or a process might freeze before it is up.
    engine.wait_for(both)
    engine.release("stayup")
    deck.limit(queue, rate_limit=1, rate_period_seconds=1)
    wait_until(lambda: state(queue).entered.get("succeeded") == 2, timeout=90)
    for child in worker.children():
        child.send_signal(signal.SIGSTOP)
    engine.send(queue, jobs := names("job", 2))
    wait_until(lambda: engine.received(worker) >= 4, timeout=90)
    deck.pause(queue)
    time.sleep(0.2)  # By now the second start time has passed too.
    worker.signal_all(signal.SIGCONT)
    deck.wait_drained(queue)
    wait_until(lambda: engine.waiting(queue) == 2)
    assert engine.started("job") == []

    deck.resume(queue)
    engine.assert_handled_once([*both, *jobs])


@on(
    "celery-redis-prefork",
    "celery-redis-gevent",
    "celery5.3-redis-prefork",
    "celery5.3-rabbitmq-threads",
)
def test_an_acknowledged_task_runs_though_the_worker_stops_and_the_broker_refuses(engine, deck):
    queue = engine.queue()
    worker = engine.worker(queue, STALL_ONCE_ACCEPTED="1")
    worker.wait_for_output("ready.")
    deck.limit(queue, rate_limit=1, rate_period_seconds=1)
    engine.send(queue, ["job"])
    worker.wait_for_output("accepted and stalled")
    worker.terminate()
    worker.finish()
    assert (engine.started(), engine.waiting(queue)) == (["job"], 0)


@on("celery-redis-prefork", "celery5.3-redis-prefork")
def test_a_process_that_is_being_replaced_is_given_no_task(engine, deck):
    queue = engine.queue()
    options = {"worker_max_tasks_per_child": 1, "worker_proc_alive_timeout": 600}
    worker = engine.worker(queue, options=options, SLOW_REPLACEMENT="1")
    worker.wait_for_output("ready.")
    deck.limit(queue, max_workers=1)
    engine.send(queue, jobs := names("job", 3))
    for stage in ("stayleaving", "staystarting"):
        wait_until(lambda stage=stage: len(engine.started(stage)) == 2, timeout=90)
        for _ in range(3):
            deck.wait_for_a_report(queue)
        assert engine.waiting(queue) == 1
        engine.release(stage)
    engine.wait_for(jobs)


def test_a_process_that_was_late_is_left_alone_while_it_may_be_leaving_for_its_memory(monkeypatch):
    inner = SimpleNamespace(_maxtasksperchild=None, _on_ready_counters={})
    inner._fileno_to_inq = {pid: SimpleNamespace(pid=pid) for pid in (1, 2)}
    options = {"max_memory_per_child": 1000}
    pool = SimpleNamespace(uses_semaphore=True, options=options, num_processes=2, _pool=inner)
    monkeypatch.setattr(processes, "monotonic", lambda: 0)
    watched = processes.Processes(pool)
    watched.note_late(1)
    assert watched.unready() == 1
    monkeypatch.setattr(processes, "monotonic", lambda: processes.LEAVING_SECONDS)
    assert watched.unready() == 0


@on("celery-redis-prefork", "celery5.3-redis-prefork")
def test_a_revoked_task_counts_as_running_until_it_has_really_ended(engine, deck):
    queue = engine.queue()
    worker = engine.probed_worker(queue)
    worker.wait_for_output("ready.")
    deck.limit(queue, max_workers=1)
    engine.send(queue, ["staytidying"], task="tidy", task_id="revoked")
    engine.wait_for(["long-staytidying"])
    engine.send(queue, ["callnext"])
    engine.control("revoke", worker, task_id="revoked", terminate=True, signal="SIGUSR1")
    engine.wait_for(["staytidying"])
    engine.probe(worker)
    assert engine.started("callnext") == []

    deck.pause(queue)
    assert deck.wait_confirmed(queue, workers=1).running == 1
    engine.release("staytidying")
    deck.wait_drained(queue)
    deck.resume(queue)
    engine.wait_for(["callnext"])

    # One that the signal ends gives its share back.
    engine.send(queue, ["long-ended"], task_id="ended")
    engine.wait_for(["long-ended"])
    engine.control("revoke", worker, task_id="ended", terminate=True)
    engine.send(queue, ["calllast"])
    engine.wait_for(["calllast"])
    worker.terminate()
    worker.finish()
    assert "broken" not in worker.output()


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
