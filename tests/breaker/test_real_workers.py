import pytest

from queues.models import AuditEntry, Trial
from tests.support import wait_until
from tests.support.breaker import live, set_breaker
from tests.support.deck import add_jobs, state

BACKLOG = 10_000
PAYLOAD = '{"args": [%d], "kwargs": {}}'


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("task", ["call", "call_async"])
def test_an_outage_costs_a_backlog_few_attempts_and_the_rest_finish_unaided(worker, tmp_path, task):
    set_breaker(10, 1)
    add_jobs(BACKLOG, task=f"tests.breaker.vendor.{task}")
    (tmp_path / "down").touch()
    worker("--import", "tests.breaker.vendor", "--concurrency", "10", env={"VENDOR": tmp_path})

    wait_until(lambda: AuditEntry.objects.filter(action="task_pause").count() >= 2)
    (tmp_path / "down").unlink()

    counts = wait_until(
        lambda: (now := +state().counts).keys() == {"failed", "succeeded"} and now, timeout=500
    )
    print(counts)
    assert 10 < counts["failed"] < 100
    assert counts.total() == BACKLOG
    assert not live() and not Trial.objects.exists()


@pytest.mark.slow
def test_failures_among_successes_are_no_run_however_they_are_batched(worker):
    set_breaker(60)
    for number in range(1000):
        add_jobs(task="tests.breaker.vendor.fail_if_odd", payload=PAYLOAD % number)
    worker("--import", "tests.breaker.vendor", "--concurrency", "500")
    wait_until(lambda: live() or +state().counts == {"failed": 500, "succeeded": 500}, 120)
    assert not live()
