import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition
from deck_client.kafka import GatedConsumer
from deck_client.kafka.lag import Lag

from tests.client.gates.engines import names, on
from tests.client.gates.polling import joined, poll_until, values
from tests.support import wait_until

ENGINES = ["kafka-eager", "kafka-cooperative"]
SHARE_DECK = True
pytestmark = pytest.mark.slow


@pytest.fixture
def queue(engine):
    return engine.queue()


@pytest.fixture
def consumer_for(engine, deck, queue):
    """A consumer in this process, so that a test can be its poll loop."""
    consumers = []

    def make(config=None, **options):
        config = engine.config(queue, **config or {})
        consumers.append(GatedConsumer(config, settings=deck.settings, **options))
        return consumers[-1]

    yield make
    for consumer in consumers:
        consumer.close()


@pytest.fixture
def poll_for_a_leak(engine):
    """The records that arrive while a new plain consumer connects and fetches three times."""

    def poll(consumer):
        unpaused, records = engine.queue(), []
        with Consumer(engine.config(unpaused)) as probes:
            probes.assign([TopicPartition(unpaused, 0)])
            for name in names("probe", 3):
                engine.send(unpaused, [name])
                records += poll_until(consumer, lambda _: probes.poll(0))
        return records

    return poll


def partitions_of(records):
    return sorted(record.partition() for record in records)


def test_a_pause_past_max_poll_interval_moves_no_offset_and_causes_no_rebalance(
    engine, deck, queue
):
    worker = engine.probed_worker(queue, options={"max.poll.interval.ms": 6000})
    engine.send(queue, before := names("before", 8))
    engine.wait_for(before)
    wait_until(lambda: engine.committed(queue) == [2, 2, 2, 2])
    deck.pause(queue)
    deck.wait_drained(queue)
    engine.send(queue, during := names("during", 8))
    overdue = time.monotonic() + 7
    while time.monotonic() < overdue:
        engine.probe(worker)
    assert engine.committed(queue) == [2, 2, 2, 2]
    assert deck.row(queue).waiting == 8

    deck.resume(queue)
    engine.assert_handled_once(before + during)
    assert (len(engine.events("assign")), engine.events("revoke")) == (1, [])


def test_consumers_that_join_and_leave_during_a_pause_handle_nothing(engine, deck, queue):
    def owned_by(worker):
        moves = Counter()
        for event, sign in [("assign", 1), ("revoke", -1)]:
            for each in engine.events(event):
                moves[each["pid"]] += sign * len(each["partitions"])
        return moves[worker.pid]

    first = engine.probed_worker(queue)
    engine.send(queue, before := names("before", 4))
    engine.wait_for(before)
    wait_until(lambda: engine.committed(queue) == [1, 1, 1, 1])
    deck.pause(queue)
    deck.wait_drained(queue)
    engine.send(queue, during := names("during", 8))

    second = engine.probed_worker(queue)
    wait_until(lambda: owned_by(first) == owned_by(second) == 2, timeout=90)
    engine.probe(first)
    engine.probe(second)
    first.terminate()
    wait_until(lambda: owned_by(second) == 4, timeout=90)
    engine.probe(second)
    assert sorted(engine.started()) == before
    assert engine.committed(queue) == [1, 1, 1, 1]

    deck.resume(queue)
    engine.assert_handled_once(before + during)


def test_each_cause_stops_its_partitions_whatever_the_others_do(
    engine, deck, queue, consumer_for, poll_for_a_leak
):
    consumer = joined(consumer_for(), queue)
    everything = [f"{queue}:{number}" for number in range(4)]

    def shows(**causes):
        expected = {"pause": [], "backpressure": [], "stall": [f"{queue}:3"], **causes}
        return poll_until(consumer, lambda _: deck.partitions(queue) == expected)

    consumer.stall(queue, 3)
    consumer.set_backpressure(True)
    deck.pause(queue)
    assert shows(pause=everything, backpressure=everything) == []
    engine.send(queue, names("job", 4))

    # Backpressure cannot resume during a pause, nor can the application's own resume.
    consumer.set_backpressure(False)
    consumer.resume(consumer.assignment())
    assert shows(pause=everything) + poll_for_a_leak(consumer) == []

    # A resume leaves partitions paused while backpressure lasts.
    consumer.set_backpressure(True)
    deck.resume(queue)
    assert shows(backpressure=everything) + poll_for_a_leak(consumer) == []

    # Neither kind of resume touches a stalled partition, or one the application paused.
    consumer.pause([TopicPartition(queue, 2)])
    consumer.set_backpressure(False)
    records = poll_until(consumer, lambda records: len(records) >= 2)
    assert partitions_of(records + poll_for_a_leak(consumer)) == [0, 1]
    consumer.resume([TopicPartition(queue, 2)])
    assert partitions_of(poll_until(consumer, len)) == [2]

    # A revoke ends the stall.
    wait_until(lambda: engine.committed(queue) == [1, 1, 1, 0])
    consumer.unsubscribe()
    poll_until(consumer, lambda _: not consumer.assignment())
    consumer.subscribe([queue])
    assert partitions_of(poll_until(consumer, len)) == [3]


def test_a_callback_that_assigns_its_own_offsets_keeps_them(
    engine, deck, queue, consumer_for, poll_for_a_leak
):
    def from_offset_one(consumer, partitions):
        for partition in partitions:
            partition.offset = 1
        eager = engine.config(queue)["partition.assignment.strategy"] == "range"
        (consumer.assign if eager else consumer.incremental_assign)(partitions)

    engine.send(queue, names("job", 8))
    deck.pause(queue)
    consumer = consumer_for()
    consumer.subscribe([queue], on_assign=from_offset_one)
    assert poll_until(consumer, lambda _: consumer.assignment()) + poll_for_a_leak(consumer) == []

    deck.resume(queue)
    records = poll_until(consumer, lambda records: len(records) >= 4)
    assert [record.offset() for record in records] == [1, 1, 1, 1]


def test_new_partitions_deliver_nothing_in_a_pause_even_if_the_callback_raises(
    engine, deck, queue, consumer_for, poll_for_a_leak
):
    engine.send(queue, names("job", 4))
    deck.pause(queue)
    consumer = consumer_for()
    consumer.subscribe([queue], on_assign=lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        consumer.poll(90)
    assert len(consumer.assignment()) == 4
    assert poll_for_a_leak(consumer) == []


@on("kafka-consumer")
def test_a_new_group_that_reads_from_the_end_skips_nothing_sent_during_a_pause(
    engine, deck, queue, consumer_for
):
    engine.send(queue, names("old", 4))
    deck.pause(queue)
    positioned = set()

    def note_positions(statistics):
        partitions = json.loads(statistics)["topics"].get(queue, {}).get("partitions", {})
        positioned.update(n for n, each in partitions.items() if each["fetch_state"] == "active")

    watched = {"stats_cb": note_positions, "statistics.interval.ms": 100}
    consumer = joined(consumer_for({"auto.offset.reset": "latest", **watched}), queue)
    poll_until(consumer, lambda _: len(positioned) == 4)
    engine.send(queue, new := names("new", 4))
    assert poll_until(consumer, lambda _: deck.row(queue).waiting == 4) == []
    consumer.close()  # a deploy during the pause
    consumer = consumer_for({"auto.offset.reset": "latest"})
    consumer.subscribe([queue])
    deck.resume(queue)
    records = poll_until(consumer, lambda records: len(records) >= 4)
    assert sorted(record.value().decode() for record in records) == new


@on("kafka-consumer")
def test_a_batch_or_work_passed_to_threads_delays_the_confirmation(
    engine, deck, queue, consumer_for
):
    in_flight = []
    consumer = joined(consumer_for(queue="orders", in_flight=lambda: len(in_flight)), queue)
    engine.send(queue, names("job", 12))
    assert len(consumer.consume(8, timeout=90)) == 8

    deck.pause("orders")
    wait_until(lambda: deck.partitions("orders")["pause"])
    deck.wait_for_a_report("orders")
    assert deck.row("orders").running == 8
    assert deck.row("orders").confirmed == 0
    in_flight += ["a", "b"]
    assert consumer.consume(8, timeout=0.5) == []
    wait_until(lambda: deck.row("orders").running == 2)
    assert deck.row("orders").confirmed == 0
    in_flight.clear()
    deck.wait_drained("orders")

    deck.resume("orders")
    assert len(consumer.consume(4, timeout=90)) == 4


@on("kafka-consumer")
@pytest.mark.parametrize("call", ["pause", "resume"])
def test_a_failed_pause_or_resume_call_is_raised_and_retried(
    engine, deck, queue, call, poll_for_a_leak, reports
):
    failures = []

    class Flaky(Consumer):
        pass

    def fail_once(self, partitions):
        if failures:
            raise failures.pop()
        getattr(Consumer, call)(self, partitions)

    setattr(Flaky, call, fail_once)

    class Gated(GatedConsumer, Flaky):
        pass

    with Gated(engine.config(queue), settings=deck.settings) as consumer:
        joined(consumer, queue)

        records = []

        def change(control):
            if control.__name__ == call:
                failures.append(KafkaException("failed"))
            control(queue)
            if control == deck.pause:
                deck.wait_drained(queue)
            engine.send(queue, [control.__name__])
            if control.__name__ == call:
                with pytest.raises(KafkaException):
                    wait_until(lambda: records.extend(consumer.consume(1, 0.1)))
                wait_until(lambda: reports[-1].get("broken") == "KafkaException: failed")

        change(deck.pause)
        assert records + poll_for_a_leak(consumer) == []
        deck.wait_drained(queue)
        change(deck.resume)
        records += poll_until(consumer, lambda more: len(records + more) == 2)
        assert values(records) == ["pause", "resume"]


@on("kafka-consumer")
def test_a_pause_is_confirmed_during_a_long_consume_whose_records_wait_uncommitted(
    engine, deck, queue, consumer_for
):
    fetched = []
    watched = {"stats_cb": lambda text: fetched.append(json.loads(text)["rxmsgs"])}
    consumer = joined(consumer_for({**watched, "statistics.interval.ms": 100}), queue)
    engine.send(queue, before := names("before", 20))
    with ThreadPoolExecutor() as thread:
        batch = thread.submit(consumer.consume, 24, 60)
        wait_until(lambda: fetched.count(20) >= 2)
        deck.pause(queue)
        deck.wait_drained(queue)
        engine.send(queue, during := names("during", 4))
        wait_until(lambda: deck.row(queue).waiting == 24)
        assert not batch.done()
        assert engine.committed(queue) == [0, 0, 0, 0]
        deck.resume(queue)
        assert values(batch.result()) == sorted(before + during)


@on("kafka-consumer")
def test_position_and_seek_know_nothing_of_records_that_a_pause_kept_back(
    engine, deck, queue, consumer_for
):
    engine.send(queue, names("job", 5), partition=0)
    consumer, partition = consumer_for(), TopicPartition(queue, 0, 2)
    consumer.set_backpressure(True)
    consumer.assign([partition])
    poll_until(consumer, lambda _: consumer.position([partition])[0].offset >= 0)
    assert consumer.position([partition])[0].offset == 2

    consumer.seek(TopicPartition(queue, 0, 3))
    consumer.set_backpressure(False)
    assert [record.offset() for record in consumer.consume(2, 60)] == [3, 4]


def test_a_consumer_without_partitions_does_not_call_the_lag_zero():
    assert Lag({}).of((), {}) is None
