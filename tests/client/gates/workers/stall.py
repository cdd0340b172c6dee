"""Stops a Celery task between its acknowledgement and its start, until the worker shuts down."""

import multiprocessing
import time
from math import inf

from celery import signals
from celery.worker.request import Request
from deck_client.celery import deadlines


def install():
    accepted, stopping = multiprocessing.Event(), multiprocessing.Event()
    on_accepted = Request.on_accepted

    def accept(self, *arguments):
        on_accepted(self, *arguments)
        print("accepted and stalled", flush=True)
        accepted.set()

    def too_late():
        if accepted.wait(5):  # On a slow machine, the task may not be accepted in time.
            stopping.wait()
            time.sleep(0.5)
        return inf

    Request.on_accepted = accept
    deadlines.monotonic = too_late
    signals.worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)
