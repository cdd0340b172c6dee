"""Real workers that are paused, stopped, killed, frozen and cut off."""

import signal
import time

import pytest
from django.db import connection

from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.errors import Zombie
from queues.models import FinishedJob, Job, Worker
from queues.sweep import steps
from queues.tasks import enqueue_many
from tests.support import tasks, wait_until
from tests.support.deck import operator, state, target
from tests.support.results import finished, other_queue_is_served

QUEUE = target()


@pytest.mark.slow
def test_an_idle_worker_takes_nothing_after_a_pause_nor_does_a_restarted_one(worker, log):
    child = worker("--queue", "default", "other")
    pause(operator, QUEUE)
    result = tasks.record.enqueue(log)
    for _ in range(2):
        assert other_queue_is_served()
        child.kill_all()
        child = worker("--queue", "default", "other")
    assert other_queue_is_served()
    assert tasks.lines(log) == []

    resume(operator, QUEUE)
    assert finished(result).attempts == 1


@pytest.mark.slow
def test_a_new_cap_holds_across_running_workers(worker, log, release):
    for _ in range(2):
        worker("--queue", "default", "other")
    set_limits(operator, QUEUE, {"max_workers": 3})
    enqueue_many([(tasks.block, [log, str(release)], {})] * 30)
    wait_until(lambda: len(tasks.lines(log)) >= 3)
    assert other_queue_is_served()
    assert len(tasks.lines(log)) == state().running == 3

    release.touch()
    wait_until(lambda: state().counts["succeeded"] == 30)


def test_sigterm_finishes_what_is_held_and_takes_no_more(worker, log, release):
    child = worker("--concurrency", "2")
    held = tasks.block.enqueue(log, str(release))
    wait_until(lambda: tasks.lines(log))
    child.terminate()
    child.wait_for_output("worker_stopping")
    later = tasks.echo.enqueue()
    release.touch()

    child.finish()
    later.refresh()
    assert (finished(held).return_value, later.status) == ("released", "READY")
    assert Worker.objects.get().gone_at is not None


def test_a_worker_whose_connections_are_cut_carries_on(worker, log, release):
    worker()
    held = tasks.block.enqueue(log, str(release))
    wait_until(lambda: tasks.lines(log))
    connection.cursor().execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    release.touch()
    assert (finished(held).return_value, held.attempts) == ("released", 1)
    assert finished(tasks.count_namespaces.enqueue()).return_value == 1


@pytest.mark.slow
def test_a_killed_workers_job_is_recovered_while_a_healthy_long_job_is_left_alone(
    worker, log, release
):
    set_limits(operator, QUEUE, {"zombie_timeout_seconds": 5, "max_attempts": 2})
    set_limits(operator, target("other"), {"zombie_timeout_seconds": 5})
    doomed = worker("--queue", "default")
    worker("--queue", "other")
    # It blocks the event loop for longer than the timeout; heartbeats must not depend on that.
    healthy = tasks.hog_the_loop.using(queue_name="other").enqueue(log, 7)
    result = tasks.block.enqueue(log, str(release))
    wait_until(lambda: len(tasks.lines(log)) == 2)
    doomed.kill_all()
    release.touch()
    worker("--queue", "default")

    wait_until(lambda: result.refresh() or result.is_finished, timeout=90)
    assert (result.return_value, result.attempts) == ("released", 2)
    assert result.errors[0].exception_class is Zombie
    assert (finished(healthy).status, healthy.attempts) == ("SUCCESSFUL", 1)


@pytest.mark.slow
def test_the_liveness_file_stays_fresh_through_a_pause_and_an_outage(worker, proxy, tmp_path):
    pause(operator, target())
    alive = tmp_path / "alive"
    supervisor = worker("--liveness-file", alive, env={"DATABASE_URL": proxy.url})
    proxy.close()
    supervisor.wait_for_output("claim_delayed")
    supervisor.children()[0].kill()
    supervisor.wait_for_output("supervisor_delayed")

    moment = time.time()
    wait_until(lambda: alive.stat().st_mtime > moment)


@pytest.mark.slow
def test_a_frozen_worker_that_wakes_is_told_to_stop_and_its_result_is_refused(worker, log):
    set_limits(operator, QUEUE, {"zombie_timeout_seconds": 5})
    child = worker()
    tasks.until_stopped.enqueue(log)
    wait_until(lambda: tasks.lines(log))
    child.signal_all(signal.SIGSTOP)
    wait_until(lambda: steps.run_all() or not Job.objects.exists(), timeout=90)
    child.signal_all(signal.SIGCONT)

    child.wait_for_output("results_refused")
    assert tasks.lines(log) == ["started", "lost"]
    assert FinishedJob.objects.get().error_type == "zombie"
