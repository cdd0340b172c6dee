import json
import os
import signal
import sys

import journal
from deck_client.kafka import GatedConsumer


def noting(event):
    return lambda _, partitions: journal.note(event, partitions=[p.partition for p in partitions])


stopping = []
signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
with GatedConsumer(json.loads(os.environ["KAFKA_CONFIG"])) as consumer:
    consumer.subscribe([sys.argv[1]], on_assign=noting("assign"), on_revoke=noting("revoke"))
    while not stopping:
        message = consumer.poll(1)
        if message and not message.error():
            journal.handle(message.value().decode())
