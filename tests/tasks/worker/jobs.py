"""Code that uses connections as a job does, in this process."""

from contextvars import Context

from queues.tasks.stopping import current_run
from queues.tasks.worker import connections


class FakeRun:
    stop, saw_stop = None, False


def as_job(run, function, *args):
    def job():
        current_run.set(run)
        try:
            return function(*args)
        finally:
            connections.release()

    return Context().run(job)
