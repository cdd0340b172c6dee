"""The shop on Celery. Its vendor is down while the file `down` is in the folder."""

import os
import time
from pathlib import Path

import deck_client.celery
from celery import Celery

app = Celery(broker=os.environ["BROKER_URL"])
deck_client.celery.install(app)
vendor = Path(os.environ["VENDOR"])


def note(name, line):
    with (vendor / name).open("a") as file:
        file.write(f"{line}\n")


@app.task(name="charge")
def charge(order):
    note("calls", order)
    if (vendor / "down").exists():
        raise ConnectionError("pay.example.com answered 503 Service Unavailable")
    note("charged", f"{order} {time.monotonic()}")


@app.task(name="send_receipt")
def send_receipt(order):
    note("receipts", order)
