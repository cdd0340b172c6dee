"""The shop's tasks. Each takes about as long, and fails about as often, as the real thing."""

import random
import threading
import time
from typing import Any

from queues.tasks import report_progress, task

stopping = threading.Event()
_started = time.monotonic()


class RateLimited(Exception):
    pass


class CardDeclined(Exception):
    pass


def _work(shortest: float, longest: float) -> None:
    stopping.wait(random.uniform(shortest, longest))  # Cut short, so that Ctrl-C is prompt.


@task(queue_name="emails")
def send_receipt(order: int) -> str:
    _work(0.1, 0.5)
    return f"Receipt for order {order} sent"


@task(queue_name="emails")
def text_customer(order: int) -> str:
    # The gateway is down for a while every 90 seconds, so that the queue's breaker trips.
    if 5 <= (time.monotonic() - _started) % 90 < 17:
        raise ConnectionRefusedError("sms.example.com refused the connection")
    _work(0.1, 0.5)
    return f"Told the customer that order {order} has shipped"


@task(queue_name="reports")
def build_sales_report(store: int) -> dict[str, int]:
    rows = random.randrange(1_000, 50_000)
    for week in range(1, 53):
        _work(0.15, 0.3)
        report_progress(rows * week // 52, rows, f"Adding up week {week}")
    return {"store": store, "rows": rows}


@task(queue_name="crm", group=lambda customer: f"customer:{customer}", group_limit=1)
def sync_customer(customer: int) -> str:
    _work(2, 4)
    return f"Customer {customer} is up to date"


@task(queue_name="payments", schedule="* * * * *")
def release_expired_reservations() -> int:
    _work(1, 3)
    return random.randrange(20)


@task(queue_name="exports")
def export_ledger(month: int) -> None:
    _work(1, 2)


@task(queue_name="webhooks", takes_context=True)
def notify_partner(context: Any, order: int) -> int:
    _work(0.2, 0.9)
    # By order, so that some jobs fail on both attempts, and succeed when an operator retries them.
    if order % 11 == 0 and context.attempt <= 2:
        raise ConnectionError("partner.example.com answered 502 Bad Gateway")
    if order % 29 == 0 and context.attempt <= 2:
        raise TimeoutError("partner.example.com did not answer within 10 s")
    if random.random() < 0.15:
        raise RateLimited("partner.example.com answered 429 Too Many Requests")
    return 200


@task(queue_name="thumbnails")
def resize_image(image: int) -> str:
    _work(1, 2.4)
    return f"products/{image}-320.webp"


@task(queue_name="payments")
def capture_payment(order: int, cents: int) -> str:
    _work(0.2, 0.6)
    if order % 41 == 0:
        raise CardDeclined("The card has expired")
    return f"Captured {cents} cents"


@task(queue_name="search-index")
def index_product(product: int) -> None:
    _work(0.1, 0.4)
