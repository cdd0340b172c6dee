import pytest

from queues.models import AuditEntry, Trial
from tests.support import wait_until
from tests.support.breaker import live, set_breaker
from tests.support.deck import add_jobs, state

BACKLOG = 10_000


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
    assert 10 < counts["failed"] < 100
    assert counts.total() == BACKLOG
    assert not live() and not Trial.objects.exists()
