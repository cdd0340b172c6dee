"""The worker's options, and what it prints."""

from collections import Counter

import pytest
from django.core.management import CommandError, call_command

from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.errors import Invalid
from queues.models import FinishedJob, Job, Worker
from queues.tasks import enqueue_many
from queues.tasks.worker import recycling
from tests.support import tasks, wait_until
from tests.support.deck import add_jobs, operator, target
from tests.support.results import finished
from tests.tasks.supervisor import bad_day

SLOW_CLAIMS = """
import time
from queues.tasks.worker import worker

claim = worker.claim
worker.claim = lambda *arguments: (claim(*arguments), time.sleep(1.1))[0]
"""


def test_each_process_has_its_own_slots_in_all_of_its_namespaces(worker, log, release):
    payload = f'{{"args": ["{log}", "{release}"], "kwargs": {{}}}}'
    for namespace in ("eu", "us"):
        add_jobs(4, namespace=namespace, task="tests.support.tasks.block", payload=payload)
    worker("--processes=2", "--concurrency=3", "--namespace=eu", "--namespace=us")
    wait_until(lambda: len(tasks.lines(log)) == 6 and Worker.objects.count() == 4)
    assert list(Counter(tasks.lines(log)).values()) == [3, 3]
    assert {job.namespace for job in Job.objects.filter(state="running")} == {"eu", "us"}

    release.touch()
    wait_until(lambda: FinishedJob.objects.filter(state="succeeded").count() == 8)


@pytest.mark.slow
def test_max_jobs_replaces_a_child_while_its_last_job_finishes(worker, log, release):
    long = bad_day.neighbour.enqueue(log, "long", str(release))
    results = enqueue_many([(bad_day.pid, [], {})] * 7)
    worker("--max-jobs", "3")
    pids = Counter(finished(one).return_value for one in results)
    assert max(pids.values()) <= 3

    release.touch()
    assert (finished(long).status, long.attempts) == ("SUCCESSFUL", 1)


@pytest.mark.slow
def test_a_job_that_went_back_recycles_no_child_so_a_slow_claim_cannot_bounce(worker, tmp_path):
    (tmp_path / "slow_claims.py").write_text(SLOW_CLAIMS)
    result = bad_day.pid.enqueue()
    supervisor = worker("--import=slow_claims", "--max-jobs=1", env={"PYTHONPATH": tmp_path})
    supervisor.wait_for_output("it reached --max-jobs")
    assert (finished(result).status, result.attempts) == ("SUCCESSFUL", 1)


@pytest.mark.slow
def test_max_memory_replaces_only_a_child_that_took_more(worker):
    supervisor = worker("--max-memory", "250 Mi")
    first = finished(bad_day.pid.enqueue()).return_value
    assert finished(bad_day.pid.enqueue(250)).return_value == first
    supervisor.wait_for_output("it reached --max-memory")
    assert finished(bad_day.pid.enqueue()).return_value != first


def test_until_empty_waits_for_a_limit_and_for_new_jobs_but_not_for_a_pause(worker):
    set_limits(operator, target(), {"rate_limit": 3, "rate_period_seconds": 1})
    pause(operator, target("paused"))
    bad_day.fan_out.enqueue(3)
    bad_day.pid.using(queue_name="paused").enqueue()

    output = worker("--until-empty", "--queue", "default", "paused").finish()
    assert 'reason="nothing is due"' in output
    assert FinishedJob.objects.filter(state="succeeded").count() == 4
    assert Job.objects.get().queue == "paused"


@pytest.mark.slow
def test_reload_serves_changed_code_and_outlasts_a_syntax_error(spawn, tmp_path):
    def save(value):
        source = f"from queues.tasks import task\n@task\ndef version(): return {value}\n"
        (tmp_path / "shop.py").write_text(source)

    def version():
        [job] = add_jobs(task="shop.version")
        return wait_until(lambda: FinishedJob.objects.filter(id=job).first()).result

    save(1)
    (tmp_path / "manage.py").write_text("from deck.cli import main\nmain()")
    supervisor = spawn("python", "manage.py", "worker", "--import=shop", "--reload", cwd=tmp_path)
    assert version() == "1"

    save(")(")
    supervisor.wait_for_output("waiting_for_a_change")
    save(222)
    assert version() == "222"
    supervisor.terminate()
    supervisor.finish()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--processes=0"], "--processes must be from 1 to 256"),
        (["--max-jobs=-1"], "--max-jobs must be from 1 to"),
        (["--grace=30"], "--grace: Add a unit"),
        (["--reload", "--until-empty"], "--reload keeps a worker running"),
        (["--liveness-file=/no/such/folder"], "Cannot write /no/such/folder"),
    ],
)
def test_a_bad_option_is_named(arguments, message):
    with pytest.raises(CommandError, match=message):
        call_command("deck_worker", *arguments)


def test_sizes_are_read_as_people_write_them():
    sizes = ["512MB", " 512 mb\r\n", "512M", "512Mi", "512MiB", "0.5 GiB"]
    assert list(map(recycling.size, sizes)) == [512_000_000] * 3 + [2**29] * 3
    for text in ("512", "", "lots", "-1GB", "5kB"):
        with pytest.raises(Invalid, match="--max-memory"):
            recycling.size(text)
