"""The workers that `bench.gates` runs, plain, gated or sending Celery's events."""

import sys
import time

ENGINE, KIND, URL, QUEUE, _WORK, MARKS = sys.argv[1:]
GATED, WORK_SECONDS = KIND == "gate", float(_WORK)


def handle(mark: bool) -> None:
    if WORK_SECONDS:
        until = time.perf_counter() + WORK_SECONDS
        while time.perf_counter() < until:
            pass
    if mark:
        with open(MARKS, "a") as marks:
            marks.write(f"{time.monotonic()}\n")


def kafka() -> None:
    from confluent_kafka import Consumer
    from deck_client.kafka import GatedConsumer

    config = {
        "bootstrap.servers": URL,
        "group.id": QUEUE,
        "group.protocol": "consumer",
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 20,
    }
    consumer = GatedConsumer(config) if GATED else Consumer(config)
    consumer.subscribe([QUEUE])
    while True:
        message = consumer.poll(1)
        if message is not None and not message.error():
            handle(message.value() == b"mark")


def celery() -> None:
    import deck_client.celery
    from celery import Celery

    app = Celery(broker=URL)
    app.task(name="handle")(handle)
    if GATED:
        deck_client.celery.install(app)
    app.conf.worker_send_task_events = KIND == "flower"
    app.worker_main(["worker", "-c", "1", "-Q", QUEUE, "--without-mingle", "--without-gossip"])


def rq() -> None:
    from deck_client.rq import GatedWorker
    from redis import Redis
    from rq import Worker

    worker = (GatedWorker if GATED else Worker)([QUEUE], connection=Redis.from_url(URL))
    worker.work(logging_level="WARNING")


{"kafka": kafka, "celery": celery, "rq": rq}[ENGINE]()
