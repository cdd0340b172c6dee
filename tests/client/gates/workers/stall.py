"""Stops a Celery task between its acknowledgement and its start, until the worker shuts down.

By then its start time has passed, and the broker refuses whatever the worker publishes.
"""

import os
import time
from pathlib import Path

from celery.concurrency.base import BasePool
from celery.worker.request import Request
from deck_client.celery import deadlines
from kombu import Producer
from kombu.exceptions import OperationalError

run_by = deadlines._run_by


def flag(name):
    """A file, since a spawned process or a greenlet has to see it too."""
    return Path(os.environ["JOURNAL"]).with_name(name)


def stall_and_run_by(deadline, *arguments):
    # On a slow machine the task may be too late to be accepted. It goes back, and is fetched again.
    while not flag("accepted").exists() and time.monotonic() <= deadline + 5:
        time.sleep(0.01)
    if flag("accepted").exists():
        while not flag("closed").exists() or time.monotonic() <= deadline:
            time.sleep(0.01)
    return run_by(deadline, *arguments)


def install():
    on_accepted, close = Request.on_accepted, BasePool.close

    def accept(self, *arguments):
        on_accepted(self, *arguments)
        flag("accepted").touch()
        print("accepted and stalled", flush=True)

    def refuse(*_, **__):
        raise OperationalError("refused")

    def close_and_refuse(self):
        close(self)
        Producer.publish = refuse
        flag("closed").touch()

    Request.on_accepted, BasePool.close = accept, close_and_refuse
    deadlines._run_by = stall_and_run_by
