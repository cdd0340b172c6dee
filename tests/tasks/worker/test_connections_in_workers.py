"""Real workers: what each job is left by the last, and more slots than the server has room for."""

import pytest
from django.db import connection

from queues.db.queries import rows
from queues.models import FinishedJob, Job
from queues.tasks import enqueue_many
from tests.support import tasks, wait_until
from tests.support.results import finished
from tests.tasks.worker import querying

LIMIT = 50
BY_A_JOB = 'SELECT COUNT(*) AS "__count" FROM "deck_namespace"'


def test_each_job_is_cleaned_up_after_as_a_request_is(worker, tmp_path):
    log = str(tmp_path / "log")
    worker("--import", querying.__name__, "--concurrency", "1", env={"DECK_DATABASE_POOL_SIZE": 1})
    assert finished(querying.query_on_shared_threads.enqueue()).return_value == [1] * 4
    assert [finished(querying.queries_logged.enqueue()).return_value for _ in range(2)] == [1, 1]
    for closings, user in enumerate((querying.use_the_cache, querying.async_use_the_cache), 1):
        finished(user.enqueue(log))
        assert len(tasks.lines(log)) == closings


def in_use(last_query="%"):
    sql = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE %s"
    return len(rows(sql, [last_query]))


@pytest.fixture
def small_server():
    """The database's own limit stands in for the server's, which other tests share."""
    name = connection.settings_dict["NAME"]
    rows(f"ALTER DATABASE {name} CONNECTION LIMIT {LIMIT}")
    yield
    rows(f"ALTER DATABASE {name} CONNECTION LIMIT -1")


@pytest.mark.slow
def test_two_workers_with_400_slots_leave_room_fail_nothing_and_close_what_is_idle(
    worker, small_server
):
    workers = [worker("--import", querying.__name__, "--concurrency", "400") for _ in range(2)]
    enqueue_many([(querying.query, [0.1], {}), (querying.async_query, [0.1], {})] * 300)
    seen = []
    wait_until(lambda: seen.append((in_use(), in_use(BY_A_JOB))) or not Job.objects.exists(), 150)

    assert FinishedJob.objects.filter(state="succeeded").count() == 600
    assert max(everyone for everyone, _ in seen) < LIMIT
    assert any("jobs_wait_for_connections" in each.output() for each in workers)
    assert max(by_jobs for _, by_jobs in seen) > 5
    wait_until(lambda: not in_use(BY_A_JOB), 60)
