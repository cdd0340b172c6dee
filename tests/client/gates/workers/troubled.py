"""Jobs that end in each way that an engine allows."""

import os
import signal
import time
from pathlib import Path

import journal


class VendorDown(Exception):
    pass


def charge(card):
    raise VendorDown("the vendor said 503")


def call_vendor(name):
    """It is down until the file `mended` is beside the journal."""
    up = Path(os.environ["JOURNAL"]).with_name("mended").exists()
    journal.note("succeeded" if up else "failed", name=name)
    if not up:
        raise VendorDown("the vendor said 503")


def crash(card):
    os.kill(os.getpid(), signal.SIGKILL)


def ask_for_a_retry(card):
    from rq import Retry

    return Retry(max=1)


def add_to(app):
    from celery.exceptions import Ignore, Reject

    app.task(name="charge", autoretry_for=[VendorDown], max_retries=2, default_retry_delay=0)(
        charge
    )
    app.task(name="crash")(crash)
    app.task(name="call_vendor")(call_vendor)

    @app.task(name="poll", bind=True, max_retries=1, default_retry_delay=0)
    def poll(self, card):
        raise self.retry()

    @app.task(name="ignore")
    def ignore(card):
        raise Ignore

    @app.task(name="requeue", acks_late=True)
    def requeue(card):
        marker = f"{os.environ['JOURNAL']}.requeued"
        if not os.path.exists(marker):
            open(marker, "w").close()
            raise Reject("later", requeue=True)

    @app.task(name="overrun", time_limit=0.3)
    def overrun(card):
        time.sleep(60)
