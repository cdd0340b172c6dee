"""Jobs that ignore a stop are ended, and none begins long after its claim."""

import time

import psutil
import pytest
from django.db.models.functions import Now

from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.db.queries import rows
from queues.models import FinishedJob, Job, Worker
from queues.tasks import enqueue_many
from tests.support import tasks, wait_until
from tests.support.deck import operator, state, target
from tests.support.processes import is_gone
from tests.support.results import finished
from tests.tasks.supervisor import bad_day
from tests.tasks.supervisor.bad_day import SLEEPING

IMPATIENT = "--import=tests.tasks.supervisor.impatient"


def started(log):
    return {name: int(pid) for name, pid in map(str.split, tasks.lines(log))}


def cancel(*names):
    for name in names:
        assert Job.objects.filter(task__endswith=name).update(cancel_requested=True)


@pytest.mark.slow
def test_hung_jobs_that_take_every_slot_are_ended_and_the_others_run(worker, log):
    enqueue_many([(bad_day.sleep_for_ever, [log], {})] * 7)
    bad_day.sleep_on_a_shared_thread.enqueue(log)
    bad_day.sleep_in_the_database.enqueue(log)
    bad_day.wait_for_a_subprocess.enqueue(log)
    behind = tasks.echo.enqueue()
    worker()
    wait_until(lambda: len(tasks.lines(log)) == 10 and rows(SLEEPING))
    subprocess = psutil.Process(started(log)["subprocess"])
    cancel("thread", "database", "subprocess")

    wait_until(lambda: not Job.objects.exists(), timeout=90)
    ends = sorted(job.error_type or job.state for job in FinishedJob.objects.all())
    assert ends == ["cancelled"] * 3 + ["start_to_close_timeout"] * 7 + ["succeeded"]
    assert "was killed" in FinishedJob.objects.get(task__endswith="thread").errors[0]["message"]
    assert finished(behind).attempts == 1
    wait_until(lambda: is_gone(subprocess) and not rows(SLEEPING))


@pytest.mark.slow
def test_a_kill_waits_for_healthy_neighbours_while_a_new_child_serves(worker, log, release):
    set_limits(operator, target("capped"), {"max_workers": 1})
    healthy = bad_day.neighbour.enqueue(log, "healthy", str(release))
    hung = bad_day.sleep_for_ever.using(queue_name="capped").enqueue(log)
    behind = tasks.echo.using(queue_name="capped").enqueue()
    worker(IMPATIENT, "--queue", "default", "capped")
    wait_until(lambda: Worker.objects.exclude(retiring_since=None), timeout=90)

    assert finished(bad_day.pid.enqueue()).return_value != started(log)["healthy"]
    assert (state("capped").running, state("capped").waiting) == (1, 1)

    release.touch()
    assert (finished(healthy).status, healthy.attempts) == ("SUCCESSFUL", 1)
    assert finished(hung).status == "FAILED"
    [error] = FinishedJob.objects.get(state="failed").errors
    assert "was killed, because a job ignored a stop" in error["message"]
    assert finished(behind).status == "SUCCESSFUL"


@pytest.mark.slow
def test_while_two_children_wait_to_be_killed_a_third_goes_on_with_the_slots_it_has_left(
    worker, log, release
):
    supervisor, healthy = worker(IMPATIENT, "--concurrency=5"), []
    for number in (1, 2, 3):
        wait_until(lambda n=number: supervisor.output().count("worker_started") == n)
        healthy.append(bad_day.neighbour.enqueue(log, number, str(release)))
        wait_until(lambda n=number: str(n) in started(log))
        bad_day.sleep_for_ever.enqueue(log)
        wait_until(lambda n=number: supervisor.output().count("stop_ignored") == n)

    assert finished(bad_day.pid.enqueue()).return_value == started(log)["3"]
    assert len(supervisor.children()) == 3

    release.touch()
    assert {(finished(one).status, one.attempts) for one in healthy} == {("SUCCESSFUL", 1)}
    wait_until(lambda: FinishedJob.objects.filter(error_type="start_to_close_timeout").count() == 3)


@pytest.mark.slow
def test_a_frozen_child_is_killed_only_once_a_job_should_have_stopped(
    worker, log, release, tmp_path
):
    set_limits(operator, target(), {"max_attempts": 2})
    go, alive = tmp_path / "go", tmp_path / "alive"
    neighbour = bad_day.neighbour.enqueue(log, "neighbour", str(release))
    frozen = bad_day.freeze.enqueue(log, str(go))
    supervisor = worker("--liveness-file", alive)
    wait_until(lambda: len(tasks.lines(log)) == 2)
    go.touch()
    wait_until(lambda: time.time() - alive.stat().st_mtime > 2)

    asked_at = time.time()
    cancel("freeze")
    supervisor.wait_for_output("worker_killed")
    assert time.time() - asked_at >= 10
    assert (finished(frozen).status, frozen.attempts) == ("FAILED", 1)

    release.touch()
    Job.objects.filter(state="scheduled").update(ready_at=Now())
    assert (finished(neighbour).status, neighbour.attempts) == ("SUCCESSFUL", 2)
    [error] = FinishedJob.objects.get(state="succeeded").errors
    assert f"when job {FinishedJob.objects.get(state='cancelled').id} ignored" in error["message"]
    wait_until(lambda: time.time() - alive.stat().st_mtime < 2)


@pytest.mark.slow
def test_an_async_task_that_keeps_the_loop_is_killed_after_its_sync_neighbour(worker, log, release):
    healthy = bad_day.neighbour.enqueue(log, "healthy", str(release))
    supervisor = worker(IMPATIENT)
    wait_until(lambda: tasks.lines(log))
    blocker = bad_day.block_the_loop.enqueue(log, f"{release}.never")
    wait_until(lambda: len(tasks.lines(log)) == 2)
    cancel("block_the_loop")
    supervisor.wait_for_output("stop_ignored")

    release.touch()
    assert (finished(healthy).status, finished(blocker).status) == ("SUCCESSFUL", "FAILED")


def test_jobs_behind_a_blocked_loop_go_back_and_do_not_begin_after_a_pause(worker, log, release):
    results = enqueue_many([(bad_day.block_the_loop, [log, str(release)], {})] * 4)
    worker()
    wait_until(lambda: tasks.lines(log))
    pause(operator, target())
    wait_until(lambda: state().running == 1)
    release.touch()
    wait_until(lambda: state().running == 0)
    assert (len(tasks.lines(log)), state().waiting) == (1, 3)

    resume(operator, target())
    assert {(finished(one).status, one.attempts) for one in results} == {("SUCCESSFUL", 1)}
    assert len(tasks.lines(log)) == 4
