"""Workers are not blamed for jobs that only wait for their group, and are for any other."""

import pytest

from queues.controls.pauses import pause
from queues.db.queries import rows
from queues.db.targets import Target
from queues.models import Job, Minute
from queues.sweep import counts, steps
from tests.support.api import queue_path
from tests.support.deck import add_jobs, backdate, operator, state, succeed, take, target
from tests.support.plans import forget_plans, rows_read
from tests.support.visitor import add_worker, page_of

GROUP = {"group": "customer:7", "group_limit": 1}
BEHIND = "default is falling behind"
HOUR = 3600


def obstacles(me, job):
    return page_of(me, job).text("#obstacles li")


def waits():
    """For a worker and for a group, in whole hours."""
    queue = state()
    found = queue.oldest_wait_seconds, queue.group_wait_seconds
    return tuple(None if seconds is None else seconds // HOUR for seconds in found)


def age(hours=1):
    backdate("deck_job", hours * HOUR, "ready_at", "turn_at")


@pytest.fixture
def line():
    """The lease of a group's job, and the two that have waited behind it for an hour."""
    add_worker(slots=10, tasks=["tests.support.tasks.echo"])
    _, *behind = add_jobs(3, **GROUP)
    [lease] = take()
    age()
    return lease, behind


@pytest.mark.parametrize("set_aside", [False, True])
def test_jobs_behind_their_group_make_no_queue_fall_behind(me, api, line, set_aside):
    if set_aside:
        assert not take()
    assert Job.objects.filter(aside=True).count() == 2 * set_aside
    counts.sample_backlogs()

    assert waits() == (None, 1)
    overview = me.open()
    assert "behind" not in overview.text("#verdict")
    assert "Waiting for groups" in overview.text("#queue-default .state")
    assert overview.text('#queue-default [data-label="Oldest"]').startswith("– groups: 1h")
    assert {(one.waiting, one.oldest_wait_seconds) for one in Minute.objects.all()} == {(2, 0)}
    assert obstacles(me, line[1][0]) == (
        "It waits for its group. At most 1 job of customer:7 may run at once, and others are "
        "running or ahead of it. More workers would not help."
    )

    client, labels = api(), '{namespace="default",queue="default"} '
    described, metrics = client.read(queue_path()), client.get("/metrics").text
    assert described["group_wait_seconds"] >= HOUR
    assert described["stats"]["approximate_backlog_age_seconds"] is None
    assert f"deck_oldest_wait_seconds{labels}0" in metrics
    assert float(metrics.partition(f"deck_group_wait_seconds{labels}")[2].split()[0]) >= HOUR


def test_a_job_whose_turn_has_come_waits_for_a_worker_only_from_then(me, line):
    lease, (second, third) = line
    take()
    succeed(lease)

    assert waits() == (0, 1)
    assert "in line for a free worker" in obstacles(me, second)
    assert "waits for its group" in obstacles(me, third)

    age()
    assert waits() == (1, 2)
    assert me.open().text("#verdict h1") == BEHIND


@pytest.mark.parametrize("set_aside", [False, True])
@pytest.mark.parametrize("fields", [{}, {"group": "customer:8", "group_limit": 1}])
def test_a_job_that_could_start_still_counts_behind_a_busy_group(me, line, set_aside, fields):
    if set_aside:
        take()
    [job] = add_jobs(**fields)
    age()

    assert waits() == (1, 2)
    assert me.open().text("#verdict h1") == BEHIND
    assert "in line for a free worker" in obstacles(me, job)


def test_an_unknown_task_is_still_named_behind_a_busy_group(me, line):
    take()
    add_jobs(task="shop.emails.send")
    age()
    steps.run_all()

    assert waits() == (1, 2)
    assert me.open().text("#verdict h1") == "default has a task that no live worker knows"


def test_a_long_line_that_no_free_worker_has_looked_at_is_not_read_to_its_end(line):
    add_jobs(300, **GROUP)
    age()
    assert waits() == (1, 2)

    take()
    assert waits() == (None, 2)


@pytest.mark.parametrize("analysed", [False, True])
def test_reading_the_waits_does_not_read_the_backlog(no_statistics, analysed):
    def read():
        forget_plans()
        before = rows_read()
        rows("SELECT * FROM deck_waits('default', 'default', 'default')")
        return rows_read() - before

    add_jobs(2000, queue="other")
    add_jobs(2000, priority=-1)
    if analysed:
        rows("ANALYZE deck_job")
    assert read() < 10
    add_jobs(2000, **GROUP)
    take()
    assert read() < 300
    take()
    assert read() < 50


def test_a_paused_group_costs_nothing_in_the_waits_of_jobs_outside_groups():
    def read():
        before = rows_read()
        assert waits() == (1, None)
        return rows_read() - before

    add_jobs(50)
    age()
    read()  # Planning reads some too.
    usual = read()
    pause(operator, Target("default", group="customer:7"))
    assert read() <= usual


def test_the_estimate_before_a_resume_warns_of_group_limits(me):
    add_worker(slots=10)
    add_jobs(3)
    succeed(*take())
    pause(operator, target())
    assert "They will take" in (said := me.open("resume", queue="default").text())
    assert "groups" not in said

    add_jobs(2, **GROUP)
    assert "Some are in groups with a limit" in me.open("resume", queue="default").text()
