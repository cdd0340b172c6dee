"""A test as the poll loop of a Kafka consumer in its own process."""

from tests.support import wait_until


def poll_until(consumer, condition):
    """The records that arrived until the condition was true of them."""
    records = []

    def step():
        while message := consumer.poll(0.1):
            assert not message.error()
            records.append(message)
        return condition(records)

    wait_until(step, timeout=90)
    return records


def joined(consumer, queue):
    consumer.subscribe([queue])
    poll_until(consumer, lambda _: len(consumer.assignment()) == 4)
    return consumer


def values(records):
    return sorted(record.value().decode() for record in records)
