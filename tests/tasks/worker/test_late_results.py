"""What `task_finished` says of a result that comes after a deadline is what Deck records."""

import time

import pytest

from queues.controls.jobs import cancel_job
from queues.dispatch import finish
from queues.tasks.worker.runs import Run, Source
from tests.support import tasks  # noqa: F401  Declares the task.
from tests.support.deck import add_jobs, backdate, operator, take


@pytest.mark.parametrize(
    ("deadline", "cancelled", "seconds", "status", "state"),
    [
        ("start_to_close", True, 0, "SUCCESSFUL", "succeeded"),
        ("start_to_close", True, 601, "FAILED", "cancelled"),
        ("start_to_close", False, 601, "READY", "scheduled"),
        ("schedule_to_close", True, 601, "FAILED", "cancelled"),
        ("schedule_to_close", False, 601, "FAILED", "failed"),
    ],
)
def test_a_deadline_counts_though_no_renewal_told_of_it(
    monkeypatch, deadline, cancelled, seconds, status, state
):
    [job_id] = add_jobs(options={deadline: 600, "max_attempts": 2})
    [lease] = take()
    run = Run(lease, Source("default", "default"), "worker")
    run.find_task("default")
    assert run.prepare()
    if cancelled:
        cancel_job(operator, "default", job_id)
        run.renew(finish.heartbeat([(job_id, 1)])[job_id])

    backdate("deck_job", seconds, "started_at", "close_by", "overdue_at")
    clock = time.monotonic
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: clock() + seconds)
        run.succeed(1)

    assert (run.result.status, finish.finish([run.report])[job_id]) == (status, state)
