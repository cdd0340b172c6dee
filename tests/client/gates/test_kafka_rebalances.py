"""No partition stays stuck, however pauses and assignments meet."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import TopicPartition
from deck_client.kafka import GatedConsumer

from tests.client.gates.engines import names, on
from tests.client.gates.polling import joined, poll_until, values
from tests.support import wait_until

ROUNDS = int(os.environ.get("DECK_TEST_KAFKA_ROUNDS", "3"))
MOST_GROUPS = 10  # of consumers, which play their rounds side by side
SHARE_DECK = True
pytestmark = pytest.mark.slow


def drains(consumer, expected):
    missing = set(expected)

    def step():
        while missing and (message := consumer.poll(0.05)):
            missing.discard(message.value().decode())
        return not missing

    return wait_until(step, timeout=30)


def pause_join_resume_leave(engine, deck, rounds):
    queue = engine.queue()
    # A rebalance in the mock cluster lasts nearly as long as a session.
    config = engine.config(queue)
    if engine.broker.is_mock and "session.timeout.ms" in config:
        config |= {"session.timeout.ms": 4000, "heartbeat.interval.ms": 100}
    with GatedConsumer(config, settings=deck.settings) as first:
        joined(first, queue)
        for number in range(rounds):
            deck.pause(queue)
            assert poll_until(first, lambda _: deck.row(queue).drained) == []
            engine.send(queue, during := names(f"during{number}", 4))
            with GatedConsumer(
                config | {"enable.auto.commit": False}, settings=deck.settings
            ) as second:
                second.subscribe([queue])

                def shared(_):
                    assert second.poll(0) is None
                    return len(first.assignment()) == len(second.assignment()) == 2

                assert poll_until(first, shared) == []
                deck.resume(queue)
                seen = poll_until(first, lambda records: len(records) >= 2)
            seen += poll_until(first, lambda _: len(first.assignment()) == 4)
            engine.send(queue, after := names(f"after{number}", 4))
            assert drains(first, set(during + after) - set(values(seen)))


@on("kafka-eager")
@pytest.mark.timeout(60 * max(ROUNDS, 3))
def test_every_partition_drains_after_a_member_joins_in_a_pause_and_leaves_after_it(engine, deck):
    assert ROUNDS > 0, "DECK_TEST_KAFKA_ROUNDS must be at least 1"
    rounds = Counter(number % MOST_GROUPS for number in range(ROUNDS)).values()
    with ThreadPoolExecutor(MOST_GROUPS) as threads:
        for group in [threads.submit(pause_join_resume_leave, engine, deck, n) for n in rounds]:
            group.result()


@on("kafka-consumer")
def test_every_partition_starts_when_a_pause_ends_just_after_its_assignment(engine, deck):
    queue = engine.queue()
    engine.send(queue, jobs := names("job", 4))
    config = engine.config(queue, **{"enable.auto.commit": False, "fetch.wait.max.ms": 1})
    with GatedConsumer(config, settings=deck.settings) as consumer:
        for _ in range(300):
            consumer.set_backpressure(True)
            consumer.assign([TopicPartition(queue, number) for number in range(4)])
            assert consumer.poll(0) is None
            consumer.set_backpressure(False)
            assert drains(consumer, jobs)
