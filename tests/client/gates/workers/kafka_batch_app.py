"""Waits in one long `consume`, noting how many records the client has fetched meanwhile."""

import json
import os
import sys

import journal
from confluent_kafka import Consumer
from deck_client.kafka import GatedConsumer

topic, kind = sys.argv[1:]
config = json.loads(os.environ["KAFKA_CONFIG"]) | {
    "statistics.interval.ms": 100,
    "stats_cb": lambda text: journal.note("fetched", name=f"{kind}-{json.loads(text)['rxmsgs']}"),
}
consumer = {"plain": Consumer, "gated": GatedConsumer}[kind](config)
consumer.subscribe([topic])
for message in consumer.consume(500, 300):
    journal.handle(message.value().decode())
