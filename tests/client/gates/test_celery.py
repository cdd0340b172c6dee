import random
import time

import celery
import pytest
from deck_client.celery.broker import Backlogs
from kombu import Exchange, Queue
from kombu.exceptions import ChannelError

from tests.client.gates.engines import names, on
from tests.support import wait_until

ENGINES = ["celery-redis-prefork", "celery-rabbitmq-threads"]
SHARE_DECK = True
pytestmark = pytest.mark.slow


@on(
    *ENGINES,
    "celery-redis-threads",
    "celery-rabbitmq-prefork",
    "celery-rabbitmq-gevent",
    "celery5.3-rabbitmq-prefork",
    "celery5.3-redis-gevent",
    "celery5.4-redis-threads",
    "celery5.5-rabbitmq-threads",
    "celery5.6-redis-prefork",
)
def test_prefetched_eta_and_rate_limited_tasks_go_back_while_other_queues_flow(engine, deck):
    queue, other = engine.queue(), engine.queue()
    worker = engine.worker(queue, other)
    long, prefetched, limited = names("long", 2), names("prefetched", 2), names("limited", 3)
    engine.send(queue, long)
    engine.wait_for(long)
    engine.send(queue, ["distant"], countdown=3000)
    engine.send(queue, ["soon"], countdown=3)
    engine.send(queue, prefetched)
    engine.send(queue, limited[:2], task="limited")
    engine.send(queue, limited[2:], task="limited", countdown=0.01)
    wait_until(lambda: engine.received(worker) == 9)

    deck.pause(queue)
    assert deck.wait_confirmed(queue, workers=1).running == 2
    wait_until(lambda: engine.waiting(queue) == 7)
    engine.release()
    deck.wait_drained(queue)
    engine.send(other, ["other"], countdown=3)  # by now "soon" is due as well
    engine.wait_for(["other"])
    assert sorted(engine.started()) == [*long, "other"]

    deck.resume(queue)
    engine.assert_handled_once([*long, "other", "soon", *prefetched, *limited])
    deck.pause(queue)
    deck.wait_drained(queue)
    wait_until(lambda: engine.waiting(queue) == 1)  # "distant", still there and still single


def test_toggling_the_pause_100_times_loses_nothing_and_charges_no_retry(engine, deck):
    queue = engine.queue()
    worker = engine.worker(queue, options={"task_acks_late": engine.pool == "threads"})
    deck.wait_workers(queue, 1)
    chance, jobs = random.Random(1), []
    for toggle in range(100):
        jobs += (batch := names(f"busy{toggle}", 5))
        engine.send(queue, batch, countdown=chance.choice([None, None, 0.05]))
        deck.pause(queue)
        time.sleep(chance.uniform(0, 0.08))
        deck.resume(queue)
        time.sleep(chance.uniform(0, 0.04))

    engine.wait_for(jobs)
    deck.pause(queue)
    deck.wait_drained(queue)
    engine.assert_handled_once(jobs)
    assert engine.waiting(queue) == 0
    assert engine.received(worker) > len(jobs)  # some really were handed back
    assert {start["retries"] for start in engine.events("start")} == {0}
    assert worker.poll() is None
    assert "Traceback" not in worker.output()


@on(*ENGINES, "celery5.3-redis-prefork", "celery-redis-gevent")
def test_a_pause_applies_from_start_up_across_a_reconnect_and_against_add_consumer(engine, deck):
    queue = engine.queue()
    deck.pause(queue)
    engine.send(queue, ["held"])
    worker = engine.probed_worker(queue)
    engine.probe(worker)

    engine.broker.drop_connections()
    wait_until(lambda: worker.output().count("Connected to") >= 2, timeout=60)
    engine.probe(worker)
    engine.control("add_consumer", worker, queue=queue)
    engine.probe(worker)
    assert engine.started("held") == []
    deck.wait_drained(queue)

    deck.resume(queue)
    engine.wait_for(["held"])


@on("celery5.3-redis-prefork")
def test_a_task_that_runs_through_a_reconnect_is_counted_until_it_ends(engine, deck):
    queue = engine.queue()
    worker = engine.worker(queue)
    engine.send(queue, ["long"])
    engine.wait_for(["long"])
    deck.pause(queue)
    deck.wait_confirmed(queue, workers=1)
    engine.broker.drop_connections()
    wait_until(lambda: worker.output().count("Connected to") >= 2, timeout=60)
    deck.wait_for_a_report(queue)
    assert deck.row(queue).running == 1
    engine.release()
    deck.wait_drained(queue)


@on("celery-redis-threads", "celery5.6-redis-threads")
def test_the_gate_follows_exactly_the_queues_that_remote_control_adds_and_cancels(engine, deck):
    queue, added = engine.queue(), engine.queue()
    deck.pause(added)
    worker = engine.worker(options={"task_default_queue": queue})
    engine.send(queue, [added], task="forward")  # so the worker knows it, but does not consume it
    wait_until(lambda: engine.waiting(added) == 1, timeout=90)
    deck.pause(queue)
    deck.wait_drained(queue)
    assert deck.row(added).workers == 0

    engine.control("add_consumer", worker, queue=added)
    deck.wait_confirmed(added, workers=1)
    assert engine.started() == []
    deck.resume(added)
    engine.wait_for(["forwarded"])

    engine.control("cancel_consumer", worker, queue=added)
    deck.wait_workers(added, 0)


def test_messages_go_back_in_order_and_only_to_the_queue_they_came_from(engine, deck):
    queue, sibling = engine.queue(), engine.queue()
    exchange = Exchange(queue, "topic")
    with engine.app.connection() as connection:
        for name in (queue, sibling):
            Queue(name, exchange, "#")(connection).declare()
    worker = engine.worker(queue, TOPIC_QUEUES=f"{queue},{sibling}")
    jobs = names("long", 2) + names("job", 10)
    for name in jobs:
        engine.app.send_task("handle", [name], queue=Queue(queue, exchange, "#"), routing_key="x")
    wait_until(lambda: engine.received(worker) >= 8 and len(engine.started()) == 2, timeout=90)

    deck.pause(queue)
    deck.wait_confirmed(queue, workers=1)
    wait_until(lambda: deck.row(queue).waiting == 10)

    def contents(name):
        with engine.app.connection() as connection:
            bound = Queue(name, exchange, "#")(connection)
            return [each.decode()[0][0] for each in iter(lambda: bound.get(no_ack=True), None)]

    assert contents(queue) == jobs[2:]
    assert contents(sibling) == jobs


@on("celery-redis-solo")
def test_a_resumed_queue_keeps_its_place_in_a_strict_order_of_queues(engine, deck):
    first, second = engine.queue(), engine.queue()
    deck.pause(first)
    engine.send(first, ["urgent"])
    engine.send(second, later := names("busy", 400))
    strict = {"broker_transport_options": {"queue_order_strategy": "priority"}}
    engine.worker(first, second, options=strict)
    wait_until(engine.started, timeout=90)
    deck.resume(first)
    engine.wait_for(["urgent"])
    assert engine.started().index("urgent") < len(later)


@on("celery-rabbitmq-prefork")
def test_a_broadcast_queue_is_left_alone_and_not_shown_as_gated(engine, deck):
    plain, broadcast = engine.queue(), engine.queue()
    earlier = set(deck.gated_queues())
    worker = engine.worker(PLAIN_QUEUE=plain, BROADCAST_QUEUE=broadcast)
    deck.wait_workers(plain, 1)
    worker.wait_for_output("Deck cannot pause 'bcast.")
    assert set(deck.gated_queues()) - earlier == {plain}


@on("celery-redis-gevent")
def test_what_the_gate_cannot_pause_is_refused_by_name_unless_it_is_off(engine):
    refusals = {
        "cannot pause limited, which has its own Strategy": {"STRATEGY": "elsewhere:batches"},
        "supports Redis and RabbitMQ brokers, not memory": {"BROKER_URL": "memory://"},
        "supports celery 5.3 to 5.7, and this worker has 5.2.7": {"CLAIMED_VERSION": "5.2.7"},
    }
    workers = {refusal: engine.worker(engine.queue(), **env) for refusal, env in refusals.items()}
    # Chosen in the configuration, the pool starts too late for gevent to patch anything.
    unpatched = {"BROKER_URL": engine.broker.url, "CELERY_OPTIONS": '{"worker_pool": "gevent"}'}
    workers["`--pool gevent`"] = engine.spawn(
        "-m", "celery", "-A", "celery_app", "worker", **unpatched
    )
    off = engine.worker(engine.queue(), BROKER_URL="memory://", DECK_GATE="off")
    for refusal, worker in workers.items():
        assert refusal in worker.finish(status=1)
    off.wait_for_output("ready.")


@on("celery-redis-threads")
def test_workers_appear_under_their_name_and_never_confirm_for_a_namesake(engine, deck):
    queue = engine.queue()
    first, killed = (engine.worker(queue, name="billing@host") for _ in range(2))
    deck.wait_workers(queue, 2)
    killed.kill_all()
    restarted = engine.worker(queue, name="billing@host")
    deck.wait_workers(queue, 3)
    assert {name.rpartition(":")[0] for name in deck.worker_ids(queue)} == {
        f"billing@host:{worker.pid}" for worker in (first, killed, restarted)
    }

    deck.pause(queue)
    row = deck.wait_confirmed(queue, workers=2)
    assert [f":{killed.pid}:" in name for name in row.unconfirmed] == [True]
    assert not row.drained


def test_a_backlog_that_rabbitmq_will_not_tell_is_not_zero(quorum_broker, redis_broker):
    def backlog(broker):
        return Backlogs(celery.Celery(broker=broker.url, set_as_current=False, fixups=[])).of(
            "none"
        )

    assert backlog(redis_broker) == 0
    with pytest.raises(ChannelError):
        backlog(quorum_broker)
