"""SIGTERM, Ctrl-C, `--grace` and `Snooze`."""

import signal

import pytest

from queues.controls.limits import set_limits
from queues.db.queries import now, rows
from queues.errors import WorkerShutdown
from queues.models import FinishedJob, Job, Worker
from queues.sweep import steps
from tests.support import tasks, wait_until
from tests.support.deck import backdate, operator, state, target
from tests.support.results import finished
from tests.tasks.supervisor import bad_day
from tests.tasks.supervisor.bad_day import SLEEPING

pytestmark = pytest.mark.lengthy

# Python drops a signal handler's SystemExit in a finaliser, and every import runs some.
DEAF = """
import time

class Finaliser:
    def __del__(self):
        print("importing", flush=True)
        time.sleep(600)

Finaliser()
"""


def test_a_task_saves_its_place_at_sigterm_and_runs_again_on_its_only_attempt(worker, log):
    supervisor = worker()
    result = bad_day.save_place_at_shutdown.enqueue(log)
    wait_until(lambda: tasks.lines(log))
    supervisor.terminate()
    output = supervisor.finish()
    assert "supervisor_stopped reason=SIGTERM" in output
    assert "attempt_failed" not in output

    sleeper = bad_day.snooze_once.enqueue(f"{log}.async", 1)
    worker()
    assert (finished(result).return_value, result.attempts, result.errors) == (1, 1, [])
    assert tasks.lines(log) == ["attempt 1", "stop None", "attempt 1"]
    assert (finished(sleeper).status, sleeper.attempts) == ("SUCCESSFUL", 1)
    first, second = map(float, tasks.lines(f"{log}.async"))
    assert second - first >= 1


def test_grace_ends_what_still_runs_and_records_it_before_the_exit(worker, log):
    supervisor = worker("--grace", " 1 S ")
    result = bad_day.sleep_in_the_database.enqueue(log)
    wait_until(lambda: rows(SLEEPING))
    supervisor.terminate()
    supervisor.finish()

    result.refresh()
    assert (result.status, result.errors[0].exception_class) == ("FAILED", WorkerShutdown)
    assert not Worker.objects.filter(gone_at=None)
    wait_until(lambda: not rows(SLEEPING))


@pytest.mark.slow
def test_a_frozen_child_is_not_taken_for_dead_in_a_shutdown_until_a_second_ctrl_c(
    worker, log, release
):
    set_limits(operator, target(), {"max_attempts": 2})
    supervisor = worker()
    bad_day.freeze.enqueue(log, str(release))
    wait_until(lambda: tasks.lines(log))
    release.touch()
    supervisor.send_signal(signal.SIGINT)
    for _ in range(2):  # The first may be the child's last word.
        wait_until(Worker.objects.filter(shutdown_at__isnull=False, last_seen_at__gt=now()).exists)
    supervisor.send_signal(signal.SIGINT)
    supervisor.finish(status=130)

    job = Job.objects.get()
    assert (job.state, job.errors[0]["type"], job.alone) == ("scheduled", "worker_shutdown", False)


@pytest.mark.slow
def test_sigkill_after_sigterm_frees_a_cap_long_before_the_zombie_timeout(worker, log, release):
    set_limits(operator, target(), {"max_workers": 1})
    supervisor = worker()
    bad_day.neighbour.enqueue(log, "long", str(release))
    wait_until(lambda: tasks.lines(log))
    supervisor.terminate()
    wait_until(lambda: Worker.objects.get().shutdown_at)
    supervisor.kill_all()
    backdate("deck_worker", 15, "last_seen_at")
    backdate("deck_job", 15, "heartbeat_at")

    wait_until(lambda: steps.run_all() or state().running == 0, timeout=90)
    assert FinishedJob.objects.get().error_type == "zombie"


def test_a_child_that_loses_its_sigterm_as_it_starts_stops_and_claims_nothing(spawn, tmp_path):
    (tmp_path / "deaf.py").write_text(DEAF)
    bad_day.snooze_once.enqueue(str(tmp_path / "log"), 1)
    imports = ("--import", "tests.tasks.supervisor.bad_day", "--import", "deaf")
    supervisor = spawn("deck", "worker", *imports, env={"PYTHONPATH": tmp_path})
    supervisor.wait_for_output("importing")
    supervisor.terminate()

    assert 'reason="it was asked to stop"' in supervisor.finish()
    assert Job.objects.get().attempt == 0
