import pytest
from django.db.models.functions import Now

from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.errors import Overdue
from queues.models import FinishedJob, Job, Worker
from queues.tasks import enqueue_many
from tests.support import tasks, wait_until
from tests.support.deck import add_jobs, operator, state, target
from tests.support.results import finished


def test_sync_and_async_tasks_run_and_return_what_they_were_given(worker):
    awkward = {"z": "a\x00b\ud800 очередь %s", "a": [2**70, 1e-7, None]}
    before = tasks.echo.enqueue(1, key=awkward)
    worker()
    after = tasks.async_echo.enqueue(awkward)

    assert finished(before).return_value == [[1], {"key": awkward}]
    assert list(finished(after).return_value.items()) == list(awkward.items())
    assert before.enqueued_at <= before.started_at <= before.finished_at
    assert before.worker_ids == [Worker.objects.get().name]


def test_a_job_is_retried_up_to_max_attempts_and_each_error_is_kept(worker):
    set_limits(operator, target(), {"max_attempts": 2})
    worker()
    recovers, never = tasks.fail_first.enqueue(1), tasks.fail_first.enqueue(9)

    assert finished(recovers).return_value == [2, recovers.id]
    assert (finished(never).status, never.attempts) == ("FAILED", 2)
    assert [error.exception_class for error in never.errors] == [ValueError, ValueError]
    assert [error.traceback.split()[-1] for error in never.errors] == ["1", "2"]
    assert (never.last_attempted_at - never.started_at).total_seconds() >= 1


def test_a_misbehaving_task_fails_alone(worker):
    child = worker("--concurrency", "1")
    cases = {
        (tasks.misbehave, "exit"): "SystemExit",
        (tasks.misbehave, "interrupt"): "KeyboardInterrupt",
        (tasks.misbehave, "unserialisable"): "TypeError",
        (tasks.misbehave, "nul"): "ValueError",
        (tasks.misbehave, "unprintable"): "Unprintable",
        (tasks.misbehave, "unformattable"): "Lookup",
        (tasks.async_misbehave, "unformattable"): "Lookup",
        (tasks.misbehave, "huge"): "ValueError",
        (tasks.misbehave, "open transaction"): "TransactionManagementError",
        (tasks.misbehave, "open atomic block"): "TransactionManagementError",
        (tasks.misbehave, "broken connection"): "OperationalError",
        (tasks.async_misbehave, "exit"): "SystemExit",
        (tasks.async_misbehave, "interrupt"): "KeyboardInterrupt",
        (tasks.async_misbehave, "cancel"): "CancelledError",
        (tasks.async_misbehave, "open transaction"): "TransactionManagementError",
        (tasks.async_misbehave, "broken connection"): "OperationalError",
    }
    for (task, how), expected in cases.items():
        bad, after = task.enqueue(how), tasks.count_namespaces.enqueue()
        assert finished(bad).errors[0].exception_class_path.endswith(expected), how
        assert finished(after).return_value == 1, how
    assert child.poll() is None


def test_only_declared_tasks_run(worker, tmp_path):
    log = tmp_path / "log"
    paths = ["tests.support.tasks.not_a_task", "os.mkdir", "this.s", "nonsense"]
    for path in paths:
        add_jobs(task=path, payload=f'{{"args":["{log}"],"kwargs":{{}}}}')
    child = worker()

    assert finished(tasks.echo.enqueue()).status == "SUCCESSFUL"
    assert state().unknown_tasks == {"django": sorted(paths)}
    assert state().counts["waiting"] == len(paths)
    assert not log.exists()
    assert "Zen of Python" not in child.output()


def test_an_async_task_past_its_deadline_is_cancelled(worker, tmp_path):
    worker()
    result = finished(tasks.overrun.enqueue(str(tmp_path / "log")))
    assert result.errors[0].exception_class is Overdue
    assert tasks.lines(tmp_path / "log") == ["start_to_close"]


def test_a_queue_of_slow_jobs_does_not_fill_the_worker(worker, tmp_path):
    log, release = str(tmp_path / "log"), str(tmp_path / "release")
    enqueue_many([(tasks.block.using(queue_name="slow"), [log, release], {})] * 50)
    enqueue_many([(tasks.echo.using(queue_name="fast"), [], {})] * 200)
    worker("--queue", "slow", "fast", "--concurrency", "4")

    wait_until(lambda: state("fast").counts["succeeded"] == 200)
    wait_until(lambda: state("slow").running == 4)
    assert state("slow").counts["waiting"] == 46


def test_receivers_hear_each_attempt_and_may_use_the_database(worker, tmp_path):
    log = tmp_path / "log"
    set_limits(operator, target(), {"max_attempts": 2})
    worker(
        "--import", "tests/tasks/worker/receivers.py", "--concurrency", "1", env={"SIGNAL_LOG": log}
    )
    finished(tasks.async_echo.enqueue(1))
    finished(tasks.fail_first.enqueue(9))
    assert tasks.lines(log)[-6:] == [  # The async one may have gone back once it was heard.
        "RUNNING None 1",
        "SUCCESSFUL None 1",
        "RUNNING None 1",
        "READY ValueError 1",
        "RUNNING None 1",
        "FAILED ValueError 1",
    ]


def test_a_receiver_hears_of_a_retry_by_the_limit_that_the_database_applies(worker, tmp_path):
    log, receivers = tmp_path / "log", "tests/tasks/worker/receivers.py"
    worker("--import", receivers, "--queue", "raised", "lowered", env={"SIGNAL_LOG": log})
    for queue, before, after, status in [("raised", 1, 2, "READY"), ("lowered", 2, 1, "FAILED")]:
        log.unlink(missing_ok=True)
        jobs = Job.objects.filter(queue=queue)
        set_limits(operator, target(queue), {"max_attempts": before})
        tasks.until_stopped.using(queue_name=queue).enqueue(str(tmp_path / "task"))
        wait_until(lambda: tasks.lines(log))
        set_limits(operator, target(queue), {"max_attempts": after})
        pause(operator, target(queue))
        jobs.update(overdue_at=Now())
        wait_until(lambda: not Job.objects.filter(state="running"))
        assert tasks.lines(log)[1].split()[0] == status
        assert jobs.exists() == (status == "READY")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No tasks are declared"),
        (["--import", "no.such"], "Cannot import 'no.such'"),
        (["--import", "tests.support.tasks", "--namespace", "a b"], "A namespace is"),
    ],
)
def test_a_worker_that_could_do_no_good_says_why_and_exits(spawn, arguments, message):
    output = spawn("deck", "worker", *arguments).finish(status=1)
    assert message in output
    assert "Traceback" not in output


def test_with_more_queues_than_slots_each_gets_a_turn_before_any_is_emptied(worker):
    queues = [f"q{number}" for number in range(6)]
    enqueue_many([(tasks.echo.using(queue_name=name), [], {}) for name in queues] * 20)
    worker("--queue", *queues, "--concurrency", "4")
    wait_until(lambda: FinishedJob.objects.count() == 120)
    assert {job.queue for job in FinishedJob.objects.order_by("started_at")[:20]} == set(queues)
