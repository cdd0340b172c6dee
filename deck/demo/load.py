"""Enqueues the shop's work at a steady, slightly tidal rate."""

import itertools
import math
import random
import time
from collections.abc import Callable

from django.db import DatabaseError, close_old_connections

from deck.demo import tasks
from queues.logs import Events

log = Events(__name__)

# Jobs a second, and how to enqueue one from a serial number.
ARRIVALS: list[tuple[float, Callable[[int], object]]] = [
    (5.0, tasks.send_receipt.enqueue),
    (1.5, tasks.text_customer.enqueue),
    (0.15, lambda serial: tasks.build_sales_report.enqueue(serial % 12 + 1)),
    (2.5, lambda serial: tasks.notify_partner.enqueue(order=serial)),
    (2.2, tasks.resize_image.enqueue),  # More than its cap lets through.
    (1.6, lambda serial: tasks.capture_payment.enqueue(order=serial, cents=serial % 9_000 + 500)),
    (0.4, tasks.index_product.enqueue),
    # Every other one is for customer 7, who so has jobs in line most of the time.
    (0.55, lambda serial: tasks.sync_customer.enqueue(7 if serial % 2 else serial % 90 + 10)),
]
_TIDE_SECONDS = 180


def run() -> None:
    rates = [rate for rate, _ in ARRIVALS]
    serials = [itertools.count(10_001) for _ in ARRIVALS]
    while not tasks.stopping.wait(random.expovariate(sum(rates) * _tide())):
        [chosen] = random.choices(range(len(ARRIVALS)), rates)
        try:
            ARRIVALS[chosen][1](next(serials[chosen]))
        except DatabaseError as error:
            log.warning("demo_enqueue_failed", error=str(error))
            close_old_connections()


def _tide() -> float:
    return 1 + 0.3 * math.sin(time.time() * math.tau / _TIDE_SECONDS)
