"""A paused task or group starts nothing, in any queue, and the other jobs flow past it."""

import pytest

from queues.controls.pauses import pause, resume
from queues.db.targets import Target
from queues.dispatch import wakeups
from queues.dispatch.groups import waits_for_group
from queues.models import Job, Namespace
from queues.sweep import aside, steps
from tests.support.claims import add_in_group, ids, pause_group, pause_task, ready, set_aside
from tests.support.deck import add_jobs, backdate, operator, state, succeed, take
from tests.support.races import blocked, uncommitted, uncommitted_claim

either = pytest.mark.parametrize("fields", [{"task": "vendor"}, {"group": "a"}], ids=str)


def target(fields):
    return Target("default", **fields)


def move_jobs():
    return steps.run_step(steps.Step("aside", 1, lambda *_: aside.move_jobs()))


@either
def test_other_jobs_flow_and_held_ones_come_back_in_their_places(fields):
    first, plain, second = add_jobs(2, **fields), add_jobs(3), add_jobs(2, **fields)
    urgent, elsewhere = add_jobs(priority=1, **fields), add_jobs(queue="other", **fields)
    pause(operator, target(fields))
    assert (ready(), ids(take(2)), take(9, "other")) == (3, plain[:2], [])
    assert set_aside() == first + second + urgent + elsewhere
    assert (state().counts["waiting"], state().unknown_tasks, state().holds) == (6, {}, [])

    resume(operator, target(fields))
    assert ready() == 6
    assert [take()[0].id for _ in range(6)] == urgent + first + plain[2:] + second


@either
def test_it_holds_nothing_in_another_namespace(fields):
    Namespace.objects.create(name="other")
    added = add_jobs(namespace="other", **fields)
    pause(operator, target(fields))
    assert ids(take(namespace="other")) == added


def test_a_task_and_a_group_of_the_same_name_are_two_things():
    in_group, _ = add_jobs(group="vendor"), add_jobs(task="vendor")
    pause_task("vendor")
    assert ids(take(9)) == in_group


@either
def test_it_holds_jobs_that_run_alone(fields):
    add_jobs(**fields)
    Job.objects.update(alone=True)
    pause(operator, target(fields))
    assert (ready(alone=True), take(alone=True)) == (0, [])


@either
def test_it_ends_at_its_deadline_with_no_sweep(fields):
    added = add_jobs(**fields)
    pause(operator, target(fields), seconds=600)
    assert not take()
    want = {"namespace": "default", "queue": "default", "engine": "django", "most": 1}
    [(jobs, changes_in)] = wakeups.readiness([want])
    assert jobs == 0
    assert 0 < changes_in <= 600
    backdate("dw_task_queue_pauses", 601, "paused_at", "deadline")
    assert ids(take()) == added


@either
def test_a_pause_waits_for_a_claim_that_came_first(fields):
    add_jobs(2, **fields)
    with uncommitted_claim() as status:
        assert status == "leased"
        pausing = blocked(pause, operator, target(fields))
    pausing.result(30)
    assert (state().counts["running"], take()) == (1, [])


@either
def test_a_claim_waits_for_a_pause_that_came_first_and_sees_it(fields):
    _, plain = add_jobs(**fields), add_jobs()
    with uncommitted(pause, operator, target(fields)):
        claiming = blocked(take, 9)
    assert ids(claiming.result(30)) == plain


@pytest.mark.parametrize("last", [{"task": "vendor"}, {"group": "a"}], ids=str)
def test_a_job_that_both_hold_waits_for_both(last):
    both = add_jobs(3, task="vendor", group="a")
    pause_task()
    assert not take()
    pause_group()
    first = {"group": "a"} if "task" in last else {"task": "vendor"}
    free = add_jobs(**first)
    assert not take()
    resume(operator, target(first))
    assert (ids(take()), ready()) == (free, 0)
    resume(operator, target(last))
    assert ids(take(9)) == both


@pytest.mark.parametrize("when", ["before any claim", "behind a running job"])
def test_a_paused_task_does_not_stop_the_rest_of_a_limited_group(when):
    add_in_group()
    vendor, rest = add_in_group(3, task="vendor"), add_in_group(2)
    if when == "before any claim":
        pause_task()
    [lease] = take(9)
    pause_task()
    succeed(lease)
    for job in rest:
        assert not waits_for_group(job)
        [lease] = take(9)
        assert lease.id == job
        succeed(lease)

    later = add_in_group(task="vendor")
    resume(operator, Target("default", task="vendor"))
    for job in vendor + later:
        [lease] = take(9)
        assert lease.id == job
        succeed(lease)


def test_after_a_resume_no_newer_job_passes_its_groups_that_are_still_set_aside():
    add_in_group(group="busy")
    take()
    pause_task()
    add_in_group(2, "busy", task="vendor")
    older = add_in_group(task="vendor")
    assert not take()
    resume(operator, Target("default", task="vendor"))
    add_in_group(task="vendor")
    assert ids(take()) == older


@either
def test_the_sweep_sets_jobs_aside_and_brings_them_back_with_no_worker(fields):
    added = add_jobs(3, **fields)
    pause(operator, target(fields))
    for _ in range(2):
        move_jobs()
        assert set_aside() == added
    resume(operator, target(fields))
    move_jobs()
    assert set_aside() == []


@either
@pytest.mark.parametrize("are_set_aside", [False, True])
def test_their_wait_is_not_blamed_on_workers(fields, are_set_aside):
    add_jobs(2, **fields)
    backdate("deck_job", 600, "ready_at")
    pause(operator, target(fields))
    if are_set_aside:
        move_jobs()
    assert (state().oldest_wait_seconds, state().group_wait_seconds) == (None, None)
    assert state().narrow_wait_seconds >= 600
    resume(operator, target(fields))
    assert state().oldest_wait_seconds >= 600
    assert state().narrow_wait_seconds is None
