"""The workers that `bench.throttle` runs. Each job appends its own start and end to a file."""

import os
import sys
import time
from importlib import import_module

KIND, URL, FOLDER, *QUEUES = sys.argv[1:]


def handle(record: str, seconds: float) -> None:
    began = time.monotonic()
    time.sleep(seconds)
    with open(f"{FOLDER}/{record}", "a") as file:
        file.write(f"{began} {time.monotonic()} {os.getsid(0)}\n")


def kafka() -> None:
    from deck_client.kafka import GatedConsumer

    config = {"bootstrap.servers": URL, "group.id": QUEUES[0], "group.protocol": "consumer"}
    consumer = GatedConsumer(config | {"auto.offset.reset": "earliest"})
    consumer.subscribe(QUEUES[:1])
    while True:
        message = consumer.poll(1)
        if message is not None and not message.error():
            handle((message.value() or b"").decode(), 0)


def celery() -> None:
    if KIND == "gevent":
        import_module("gevent.monkey").patch_all()
    import deck_client.celery
    from celery import Celery

    app = Celery(broker=URL)
    app.task(name="handle")(handle)
    deck_client.celery.install(app)
    pool = ["-P", KIND, "-c", "4", "-n", f"{os.getpid()}@bench"]
    app.worker_main(
        ["worker", *pool, "-Q", ",".join(QUEUES), "--without-mingle", "--without-gossip"]
    )


def rq() -> None:
    from deck_client.rq import GatedSimpleWorker, GatedWorker
    from redis import Redis

    worker = GatedWorker if KIND == "rq" else GatedSimpleWorker
    worker(QUEUES, connection=Redis.from_url(URL)).work(logging_level="WARNING")


{"kafka": kafka, "rq": rq, "rq-simple": rq}.get(KIND, celery)()
