"""Async tasks share one event loop, and must not share their receivers' delays or connections."""

import pytest

from queues.tasks import enqueue_many
from tests.support import tasks, wait_until
from tests.support.results import finished
from tests.tasks.worker import async_shop as shop


@pytest.fixture
def start(worker):
    return lambda **env: worker("--import", shop.__name__, "--concurrency", "20", env=env)


@pytest.mark.parametrize("signal", ["started", "finished"])
def test_receivers_that_block_delay_only_their_own_jobs(start, tmp_path, signal):
    log, release = str(tmp_path / "log"), tmp_path / "release"
    slow = (shop.obey, [], {signal: ["block", log, str(release)]})
    results = enqueue_many([slow] * 5 + [(shop.obey, [], {})] * 50)
    start()

    assert {finished(result).status for result in results[5:]} == {"SUCCESSFUL"}
    wait_until(lambda: len(tasks.lines(log)) == 5)
    assert {result.refresh() or result.status for result in results[:5]} == {"RUNNING"}
    release.touch()
    assert {finished(result).status for result in results[:5]} == {"SUCCESSFUL"}


def test_receivers_see_the_exception_and_share_context_variables_with_the_task(start, tmp_path):
    log = str(tmp_path / "log")
    start()
    result = finished(shop.obey.enqueue(started=["tag", "a"], fail=True, finished=["report", log]))
    assert result.errors[0].exception_class is ValueError
    assert "ValueError('a') a" in tasks.lines(log)
    assert finished(shop.obey.enqueue()).return_value is None


@pytest.mark.parametrize("how", ["open transaction", "open atomic block", "broken connection"])
def test_a_receiver_that_spoils_its_connection_harms_no_task_and_no_other_receiver(
    start, tmp_path, how
):
    log = str(tmp_path / "log")
    spoil = (shop.obey, [], {"started": ["misbehave", how]})
    results = enqueue_many([spoil, (shop.obey, [], {"started": ["count", log]})] * 20)
    start()
    assert {finished(result).status for result in results} == {"SUCCESSFUL"}
    assert tasks.lines(log)[:20] == ["1"] * 20  # One that went back was heard twice.


def test_a_receiver_that_exits_does_not_lose_its_job(start):
    start()
    before = shop.obey.enqueue(started=["misbehave", "exit"])
    after = shop.obey.enqueue(finished=["misbehave", "exit"])
    assert finished(before).errors[0].exception_class is SystemExit
    assert finished(after).status == "SUCCESSFUL"


def test_each_task_queries_on_a_thread_and_a_connection_of_its_own(start):
    results = enqueue_many([(shop.query_together, [3], {})] * 3)
    start()
    threads, backends = zip(*(finished(result).return_value for result in results), strict=True)
    assert len(set(threads)) == len(set(backends)) == 3


@pytest.mark.parametrize("task", [shop.query, shop.query_after_a_timeout])
def test_a_tasks_connection_goes_back_to_the_pool(start, task):
    start(DECK_DATABASE_POOL_SIZE=1)
    for _ in range(3):
        assert finished(task.enqueue()).status == "SUCCESSFUL"
    assert finished(tasks.count_namespaces.enqueue()).return_value == 1
