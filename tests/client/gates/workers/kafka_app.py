import json
import os
import signal
import sys

import hurry  # noqa: F401
import journal
import permits  # noqa: F401
from confluent_kafka import Consumer, TopicPartition
from deck_client.kafka import GatedConsumer


def noting(event):
    return lambda _, partitions: journal.note(event, partitions=[p.partition for p in partitions])


def stop(*_):
    print("Warm shutdown")
    stopping.append(True)


def handle(message):
    if message and not message.error():
        journal.handle(message.value().decode())


topic, *unpaused = sys.argv[1:]
config = json.loads(os.environ["KAFKA_CONFIG"])
stopping = []
signal.signal(signal.SIGTERM, stop)
with GatedConsumer(config) as consumer, Consumer(config | {"group.id": "probes"}) as probes:
    consumer.subscribe([topic], on_assign=noting("assign"), on_revoke=noting("revoke"))
    probes.assign([TopicPartition(name, 0) for name in unpaused])
    while not stopping:
        handle(consumer.poll(0.1))
        handle(probes.poll(0))
