"""The workers that `bench.gates` runs, with a gate if GATED is set."""

import os
import sys
import time

WORK_SECONDS = float(os.environ["WORK_SECONDS"])


def handle(mark: bool) -> None:
    if WORK_SECONDS:
        until = time.perf_counter() + WORK_SECONDS
        while time.perf_counter() < until:
            pass
    if mark:
        with open(os.environ["MARKS"], "a") as marks:
            marks.write(f"{time.monotonic()}\n")


def kafka(url: str, queue: str, gated: bool) -> None:
    from confluent_kafka import Consumer
    from deck_client.kafka import GatedConsumer

    config = {
        "bootstrap.servers": url,
        "group.id": queue,
        "group.protocol": "consumer",
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 20,
    }
    consumer = GatedConsumer(config) if gated else Consumer(config)
    consumer.subscribe([queue])
    while True:
        message = consumer.poll(1)
        if message is not None and not message.error():
            handle(message.value() == b"mark")


def celery(url: str, queue: str, gated: bool) -> None:
    import deck_client.celery
    from celery import Celery

    app = Celery(broker=url)
    app.task(name="handle")(handle)
    if gated:
        deck_client.celery.install(app)
    app.worker_main(["worker", "-c", "1", "-Q", queue, "--without-mingle", "--without-gossip"])


def rq(url: str, queue: str, gated: bool) -> None:
    from deck_client.rq import GatedWorker
    from redis import Redis
    from rq import Worker

    worker = (GatedWorker if gated else Worker)([queue], connection=Redis.from_url(url))
    worker.work(logging_level="WARNING")


if __name__ == "__main__":
    engine, url, queue = sys.argv[1:]
    {"kafka": kafka, "celery": celery, "rq": rq}[engine](url, queue, bool(os.environ["GATED"]))
