"""Waiting for a real worker's results."""

from tests.support import tasks, wait_until


def finished(result):
    wait_until(lambda: result.refresh() or result.is_finished)
    return result


def other_queue_is_served():
    """Proof that a worker has been round its queues, in place of a sleep."""
    return finished(tasks.echo.using(queue_name="other").enqueue()).status == "SUCCESSFUL"
