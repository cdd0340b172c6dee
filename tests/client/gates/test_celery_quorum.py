"""RabbitMQ 4 drops a message that a quorum queue has had to deliver more than 20 times."""

import pytest
from kombu import Exchange, Queue
from kombu.exceptions import OperationalError

from tests.client.gates.engines import names
from tests.support import wait_until

ENGINES = ["celery-quorum-prefork"]
QUORUM = {"x-queue-type": "quorum"}
SHARE_DECK = True
pytestmark = pytest.mark.slow


def busy_worker(engine, queue, **env):
    worker = engine.worker(queue, **env)
    engine.send(queue, long := names("long", 2))
    engine.wait_for(long)
    return worker


def test_no_number_of_pauses_drops_a_prefetched_task(engine, deck):
    queue = engine.queue()
    worker = busy_worker(engine, queue)
    engine.send(queue, prefetched := names("prefetched", 4))
    for round_ in range(1, 26):
        wait_until(lambda round_=round_: engine.received(worker) == 2 + 4 * round_)
        deck.pause(queue)
        deck.wait_confirmed(queue, workers=1)
        deck.resume(queue)
    engine.release()
    engine.assert_handled_once(names("long", 2) + prefetched)
    assert {start["retries"] for start in engine.events("start")} == {0}


def test_a_message_goes_back_unchanged_and_only_to_its_own_queue(engine, deck):
    queue, sibling = engine.queue(), engine.queue()
    exchange = Exchange(f"{queue}-topic", "topic")
    bound = [Queue(name, exchange, "#", queue_arguments=QUORUM) for name in (queue, sibling)]
    worker = busy_worker(engine, queue)
    with engine.app.connection() as connection:
        channel = connection.default_channel
        for each in bound:
            each(channel).declare()
        sent = {"priority": 3, "compression": "zlib", "headers": {"CC": [sibling], "trace": "é"}}
        engine.app.send_task("handle", ["job"], queue=bound[0], routing_key="x", **sent)
        wait_until(lambda: engine.received(worker) == 3)
        deck.pause(queue)
        deck.wait_confirmed(queue, workers=1)

        def contents(name):
            found = [wait_until(lambda: channel.basic_get(name, no_ack=True))]
            found += iter(lambda: channel.basic_get(name, no_ack=True), None)
            for message in found:
                for header in ("CC", "x-delivery-count"):  # these are the broker's
                    message.headers.pop(header, None)
            return [(message.body, message.properties) for message in found]

        [original] = contents(sibling)
        assert contents(queue) == [original]


def test_a_message_that_a_full_queue_refuses_stays_with_the_worker_until_there_is_room(
    engine, deck
):
    queue = engine.queue()
    engine.broker.set_policy(queue, {"max-length": 1, "overflow": "reject-publish"})
    worker = busy_worker(engine, queue, options={"worker_prefetch_multiplier": 1})
    jobs = []
    with pytest.raises(OperationalError):
        for name in names("job", 100):
            engine.send(queue, [name], retry=False)
            jobs.append(name)

    deck.pause(queue)
    worker.wait_for_output("RabbitMQ refused a message")
    deck.wait_for_a_report(queue)
    assert deck.row(queue).confirmed == 0
    deck.resume(queue)
    engine.release()
    engine.assert_handled_once(names("long", 2) + jobs)
