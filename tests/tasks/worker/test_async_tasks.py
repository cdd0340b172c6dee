"""Async tasks share one event loop, and must not share their receivers' delays or connections."""

import pytest

from queues.tasks import enqueue_many
from tests.support import tasks, wait_until
from tests.support.results import finished
from tests.tasks.worker import async_shop as shop


@pytest.fixture
def start(worker):
    return lambda **env: worker("--import", shop.__name__, "--concurrency", "25", env=env)


def test_receivers_that_block_delay_only_their_own_jobs(start, tmp_path):
    log, release = str(tmp_path / "log"), tmp_path / "release"
    block = ["block", log, str(release)]
    slow = enqueue_many(
        [(shop.obey, [], {signal: block}) for signal in ("started", "finished")] * 5
    )
    others = enqueue_many([(shop.obey, [], {})] * 50)
    start()

    assert {finished(result).status for result in others} == {"SUCCESSFUL"}
    wait_until(lambda: len(tasks.lines(log)) >= 10)
    wait_until(lambda: {result.refresh() or result.status for result in slow} == {"RUNNING"})
    release.touch()
    assert {finished(result).status for result in slow} == {"SUCCESSFUL"}


def test_receivers_see_the_exception_share_the_tasks_context_and_may_exit(start, tmp_path):
    log = str(tmp_path / "log")
    start()
    result = finished(shop.obey.enqueue(started=["tag", "a"], fail=True, finished=["report", log]))
    assert result.errors[0].exception_class is ValueError
    assert "ValueError('a') a" in tasks.lines(log)
    assert finished(shop.obey.enqueue()).return_value is None

    before = shop.obey.enqueue(started=["misbehave", "exit"])
    after = shop.obey.enqueue(finished=["misbehave", "exit"])
    assert finished(before).errors[0].exception_class is SystemExit
    assert finished(after).status == "SUCCESSFUL"


def test_a_receiver_that_spoils_its_connection_harms_no_task_and_no_other_receiver(start, tmp_path):
    start()
    for how in ("open transaction", "open atomic block", "broken connection"):
        log = str(tmp_path / how)
        spoil = (shop.obey, [], {"started": ["misbehave", how]})
        results = enqueue_many([spoil, (shop.obey, [], {"started": ["count", log]})] * 20)
        assert {finished(result).status for result in results} == {"SUCCESSFUL"}, how
        assert tasks.lines(log)[:20] == ["1"] * 20, how  # One that went back was heard twice.


def test_each_task_queries_on_a_thread_and_a_connection_of_its_own(start):
    results = enqueue_many([(shop.query_together, [3], {})] * 3)
    start()
    threads, backends = zip(*(finished(result).return_value for result in results), strict=True)
    assert len(set(threads)) == len(set(backends)) == 3


def test_the_next_task_gets_the_thread_and_what_outlived_the_first_gets_another(start):
    start()
    first = finished(shop.leave_a_query_behind.enqueue()).return_value
    second, left = finished(shop.query_beside_what_was_left.enqueue()).return_value

    assert second[0] == first[0]
    assert set(left).isdisjoint(second)


def test_what_a_task_sets_on_djangos_connection_does_not_reach_the_next(start):
    start()
    assert [finished(shop.swap_tenant.enqueue(name)).return_value for name in "ab"] == [None, None]


def test_a_tasks_connection_goes_back_to_the_pool(start):
    start(DECK_DATABASE_POOL_SIZE=1)
    for task in [shop.query] * 3 + [shop.query_after_a_timeout] * 3:
        assert finished(task.enqueue()).status == "SUCCESSFUL", task
    assert finished(tasks.count_namespaces.enqueue()).return_value == 1
