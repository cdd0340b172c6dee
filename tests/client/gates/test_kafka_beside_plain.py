"""A gated consumer does what a plain one does, except for the pause."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from deck_client.kafka import GatedConsumer

from tests.client.gates.engines import names, on
from tests.client.gates.polling import poll_until, values
from tests.support import wait_until

ENGINES = ["kafka-consumer"]
SHARE_DECK = True
pytestmark = pytest.mark.slow


@pytest.fixture
def on_both(engine, deck):
    """Runs `story(make_consumer, queue)` for both kinds at once, and returns the two results."""

    def run(story, kind, **gate):
        queue = engine.queue()
        with ExitStack() as stack:

            def make(**config):
                return stack.enter_context(kind(engine.config(queue, **config), **gate))

            return story(make, queue)

    def both(story):
        with ThreadPoolExecutor() as threads:
            plain = threads.submit(run, story, Consumer)
            gated = threads.submit(run, story, GatedConsumer, settings=deck.settings)
            return plain.result(), gated.result()

    return both


def test_a_consumer_killed_while_it_gathers_a_batch_has_committed_none_of_it(engine):
    queues, workers = {"plain": engine.queue(), "gated": engine.queue()}, []
    for kind, queue in queues.items():
        engine.send(queue, names("job", 20))
        config = json.dumps(engine.config(queue))
        workers.append(engine.spawn("kafka_batch_app.py", queue, kind, KAFKA_CONFIG=config))
    for kind in queues:  # the timer that notes this has the same period as the one that commits
        wait_until(lambda kind=kind: engine.noted("fetched").count(f"{kind}-20") >= 10, timeout=90)
    for worker in workers:
        worker.kill_all()
    assert engine.started() == []
    assert [engine.committed(queue) for queue in queues.values()] == [[0, 0, 0, 0]] * 2


@on("kafka-eager", "kafka-consumer")
def test_a_batch_gathered_across_a_rebalance_has_only_owned_records_once(engine, on_both):
    def story(make, queue):
        fetched = []
        engine.send(queue, names("before", 20))
        watched = {"stats_cb": lambda text: fetched.append(json.loads(text)["rxmsgs"])}
        first, second = make(**watched, **{"statistics.interval.ms": 100}), make()
        first.subscribe([queue])
        with ThreadPoolExecutor() as thread:
            batch = thread.submit(first.consume, 30, 60)
            wait_until(lambda: fetched.count(20) >= 2, timeout=60)
            second.subscribe([queue])
            others = poll_until(second, lambda _: len(second.assignment()) == 2)
            engine.send(queue, names("after", 40))
            others += poll_until(second, lambda _: batch.done())
        owned = {each.partition for each in first.assignment()}
        return (
            {record.partition() for record in batch.result()} == owned,
            sorted(record.offset() for record in batch.result()),
            set(values(others)) & set(values(batch.result())),
        )

    plain, gated = on_both(story)
    assert plain == gated == (True, sorted([*range(15)] * 2), set())


def test_the_protocol_and_the_reset_may_be_written_in_capitals(engine, deck):
    queue = engine.queue()
    engine.send(queue, jobs := names("job", 4))
    deck.pause(queue)
    config = engine.config(queue, **{"group.protocol": "CONSUMER", "auto.offset.reset": "EARLIEST"})
    with GatedConsumer(config, settings=deck.settings) as consumer:
        consumer.subscribe([queue])
        assert poll_until(consumer, lambda _: deck.row(queue).waiting == 4) == []
        deck.resume(queue)
        assert values(poll_until(consumer, lambda records: len(records) == 4)) == jobs


def test_the_same_offsets_are_committed_past_transaction_markers_or_left_to_the_program(
    engine, on_both
):
    def story(make, queue):
        producer = Producer({"bootstrap.servers": engine.broker.url, "transactional.id": queue})
        producer.init_transactions(60)
        producer.begin_transaction()
        for name in names("job", 3):
            producer.produce(queue, name, partition=0)
        producer.commit_transaction(60)
        partition, committed = [TopicPartition(queue, 0)], []
        for stores in ("False", True):
            consumer = make(**{"enable.auto.offset.store": stores})
            consumer.assign(partition)
            poll_until(consumer, lambda _, c=consumer: c.position(partition)[0].offset == 4)
            if stores is True:
                poll_until(consumer, lambda _: engine.committed(queue)[0] == 4)
            consumer.close()
            committed.append(engine.committed(queue)[0])
        return committed

    assert on_both(story) == ([0, 4], [0, 4])
