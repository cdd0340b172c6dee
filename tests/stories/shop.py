"""A shop whose payment vendor is a folder: it is down while the file `down` is in it."""

import os
from pathlib import Path

from queues.tasks import task
from tests.support.tasks import note


@task(queue_name="payments")
def charge(order, currency="EUR"):
    vendor = Path(os.environ["VENDOR"])
    if len(currency) != 3:
        raise ValueError(f"{currency!r} is not a currency")
    note(vendor / "calls", order)
    if (vendor / "down").exists():
        raise ConnectionError("pay.example.com answered 503 Service Unavailable")
    note(vendor / "charged", order)


@task(queue_name="emails")
def send_receipt(order):
    return order
