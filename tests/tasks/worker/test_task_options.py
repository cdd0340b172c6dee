"""Retries and groups on real workers."""

import pytest

from queues.tasks import enqueue_many
from tests.support import tasks
from tests.support.results import finished


@pytest.mark.slow
def test_two_workers_keep_each_groups_limit_and_order_and_retry_only_what_is_listed(
    worker, tmp_path
):
    log, queues = str(tmp_path / "log"), ["default", "other"]
    for _ in range(2):
        worker("--queue", *queues)
    retried = tasks.async_retried_once.enqueue(str(tmp_path / "attempts"))
    results = enqueue_many(
        (tasks.in_group.using(queue_name=queues[number % 2]), [log, group, number], {})
        for number in range(40)
        for group in "abc"
    )

    assert {finished(result).status for result in results} == {"SUCCESSFUL"}
    for group in "abc":
        events = [line.split()[1:] for line in tasks.lines(log) if line.startswith(group)]
        order = [int(number) for number, _ in events[::2]]
        assert events == [[str(number), what] for number in order for what in ("began", "ended")]
        for queue in (0, 1):
            assert [number for number in order if number % 2 == queue] == [*range(queue, 40, 2)]
    errors = [error.exception_class for error in finished(retried).errors]
    assert (retried.status, errors) == ("FAILED", [ConnectionError, KeyError])
