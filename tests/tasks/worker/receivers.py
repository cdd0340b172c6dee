"""Imported by a real worker: logs each signal with the exception in hand and a query's result."""

import os
import sys

from queues.models import Namespace
from queues.tasks.compat import task_finished, task_started
from tests.support.tasks import note


def log(task_result, **kwargs):
    handling = getattr(sys.exc_info()[0], "__name__", None)
    note(os.environ["SIGNAL_LOG"], f"{task_result.status} {handling} {Namespace.objects.count()}")


def faulty(**kwargs):
    raise RuntimeError("a receiver's fault is not the task's")


for signal in (task_started, task_finished):
    signal.connect(log)
    signal.connect(faulty)
