"""A cancel that a job never heard of does not undo the work that it did."""

import pytest

from queues.controls.jobs import cancel_job
from queues.models import FinishedJob, Job
from tests.support import tasks, wait_until
from tests.support.deck import add_jobs, backdate, fail, operator, succeed, take

pytestmark = pytest.mark.lengthy


def cancel_once_started(log):
    wait_until(lambda: tasks.lines(log))
    cancel_job(operator, "default", Job.objects.get().id)


def ended():
    return wait_until(lambda: FinishedJob.objects.first())


def test_a_task_that_never_looks_and_runs_to_its_end_has_succeeded(worker, tmp_path, me):
    worker()
    result = tasks.block.enqueue(str(tmp_path / "log"), str(tmp_path / "release"))
    cancel_once_started(tmp_path / "log")
    for _ in range(2):  # Its worker hears of the cancel, though the task does not.
        last = Job.objects.get().heartbeat_at
        wait_until(lambda last=last: Job.objects.get().heartbeat_at != last)
    (tmp_path / "release").touch()

    job = ended()
    result.refresh()
    assert (result.status, result.errors) == ("SUCCESSFUL", [])
    assert result.return_value == "released"
    page = me.client.get(f"/jobs/{job.id}/").text
    assert "The cancel came too late" in page
    assert "Retry…" not in page


@pytest.mark.parametrize("name", ["until_stopped", "until_cancelled"])
def test_a_task_that_saw_the_cancel_and_returned_is_cancelled(worker, tmp_path, name):
    worker()
    getattr(tasks, name).enqueue(str(tmp_path / "log"))
    cancel_once_started(tmp_path / "log")
    assert ended().state == "cancelled"


def test_a_cancel_does_not_excuse_a_missed_deadline_or_bring_a_retry():
    add_jobs(2, options={"start_to_close": 60, "max_attempts": 3})
    late, broken = take(2)
    for lease in (late, broken):
        cancel_job(operator, "default", lease.id)
    assert fail(broken) == {broken.id: "cancelled"}
    backdate("deck_job", 61, "overdue_at", "started_at")
    assert succeed(late) == {late.id: "cancelled"}
