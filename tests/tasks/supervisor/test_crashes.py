"""A child that dies harms only the job at fault, as far as its neighbours' attempts allow."""

import os
import signal
import time

import psutil
import pytest
from django.db.models.functions import Now

from queues.controls.limits import set_limits
from queues.errors import WorkerCrashed
from queues.models import FinishedJob, Job, Worker
from tests.support import tasks, wait_until
from tests.support.deck import operator, target
from tests.support.processes import is_gone
from tests.support.results import finished
from tests.tasks.supervisor import bad_day


def retry_without_waiting():
    Job.objects.filter(state="scheduled").update(ready_at=Now())


@pytest.mark.slow
def test_of_nine_jobs_and_a_segfault_only_the_segfault_fails(worker, log, release):
    set_limits(operator, target(), {"max_attempts": 3})
    healthy = [bad_day.neighbour.enqueue(log, number, str(release)) for number in range(9)]
    culprit = bad_day.segfault.enqueue(log, after_lines=10)
    supervisor = worker()
    supervisor.wait_for_output("worker_crashed")

    # The two processes for such jobs each run one, and other work flows past them.
    wait_until(lambda: retry_without_waiting() or len(tasks.lines(log)) >= 12, timeout=90)
    assert finished(tasks.echo.enqueue()).status == "SUCCESSFUL"
    running = Job.objects.filter(state="running", task__endswith="neighbour")
    workers = [job.worker for job in running]
    assert len(workers) == len(set(workers)) <= 2

    release.touch()
    wait_until(lambda: retry_without_waiting() or not Job.objects.exists(), timeout=90)
    assert {(finished(one).status, one.attempts) for one in healthy} == {("SUCCESSFUL", 2)}
    assert (finished(culprit).status, culprit.attempts) == ("FAILED", 3)
    assert {error.exception_class for error in culprit.errors} == {WorkerCrashed}
    first, _, last = (error["message"] for error in FinishedJob.objects.get(state="failed").errors)
    assert "SIGSEGV. A neighbour may be the cause" in first
    assert "SIGSEGV. This was the only job" in last


def test_a_dead_childs_jobs_are_settled_with_the_cause_and_it_is_replaced(worker, log, release):
    supervisor = worker("--concurrency", "2", env={"PYTHONUNBUFFERED": None})
    bad_day.wait_for_a_subprocess.enqueue(log)
    wait_until(lambda: tasks.lines(log))
    subprocess = psutil.Process(int(tasks.lines(log)[0].split()[1]))
    bad_day.neighbour.enqueue(log, "neighbour", str(release))
    wait_until(lambda: len(tasks.lines(log)) == 2)
    [child] = supervisor.children()
    child.kill()

    # With one attempt, neither starts again. The zombie timeout is five minutes.
    wait_until(lambda: FinishedJob.objects.count() == 2)
    first, second = FinishedJob.objects.order_by("id")
    assert first.error_type == second.error_type == "worker_crashed"
    assert "SIGKILL" in first.errors[0]["message"]
    assert f"also running job {second.id}" in first.errors[0]["message"]
    wait_until(lambda: is_gone(subprocess))
    assert "neighbour is running" in supervisor.output()

    assert finished(bad_day.pid.enqueue()).return_value != child.pid
    assert Worker.objects.filter(gone_at=None).count() == 1
    assert len(tasks.lines(log)) == 2


def test_children_and_their_subprocesses_die_with_the_supervisor(worker, log, release):
    supervisor = worker()
    bad_day.wait_for_a_subprocess.enqueue(log)
    bad_day.freeze.enqueue(log, str(release))
    wait_until(lambda: len(tasks.lines(log)) == 2)
    release.touch()
    family = psutil.Process(supervisor.pid).children(recursive=True)
    assert len(family) == 2

    os.kill(supervisor.pid, signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, family)))


@pytest.mark.slow
def test_a_child_that_dies_as_it_starts_is_tried_again_later_and_fails_the_probe(
    worker, tmp_path, log
):
    broken, alive = tmp_path / "broken", tmp_path / "alive"
    (tmp_path / "fragile.py").write_text(
        "import os, time\n"
        "from tests.support.tasks import note\n"
        f"if os.path.exists({str(broken)!r}):\n"
        f"    note({log!r}, time.time())\n"
        "    os._exit(3)\n"
    )
    supervisor = worker("--import=fragile", "--liveness-file", alive, env={"PYTHONPATH": tmp_path})
    finished(bad_day.pid.enqueue())
    broken.touch()
    supervisor.children()[0].kill()

    wait_until(lambda: len(tasks.lines(log)) >= 3, timeout=90)
    _, second, third, *_ = map(float, tasks.lines(log))
    assert third - second > 1
    wait_until(lambda: time.time() - alive.stat().st_mtime > 2, timeout=90)
    assert "exited with status 3" in supervisor.output()

    broken.unlink()
    wait_until(lambda: supervisor.output().count("worker_started") == 2, timeout=90)
    assert finished(bad_day.pid.enqueue()).status == "SUCCESSFUL"


def test_a_task_can_end_a_multiprocessing_pool(worker):
    worker()
    assert finished(bad_day.give_up_on_a_pool.enqueue()).return_value == "gave up"
