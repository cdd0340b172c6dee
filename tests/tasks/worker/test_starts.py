"""A job begins soon after its claim or goes back, and none goes back for ever."""

import time
from types import SimpleNamespace

import pytest

from queues.tasks.supervisor.positions import MOST_LEAVING, Position
from queues.tasks.worker.runs import Run, Source
from queues.tasks.worker.shared import Phase, Shared
from queues.tasks.worker.starts import Starts
from tests.support.deck import add_jobs, take

SLOTS = 8


@pytest.fixture
def shared():
    shared = Shared.create(SimpleNamespace(concurrency=SLOTS))
    yield shared
    shared.close()


@pytest.fixture
def ended():
    return []


@pytest.fixture
def starts(shared, ended):
    return Starts(shared, SLOTS, ended.append)


def claim(starts, jobs, seconds_ago=0):
    add_jobs(jobs)
    runs = [Run(lease, Source("default", "default"), "worker") for lease in take(jobs)]
    starts.expect(runs, time.monotonic() - seconds_ago)
    return runs


def test_the_supervisor_can_tell_which_jobs_have_begun_and_ended(starts, shared):
    waiting, signalled, running, done = claim(starts, 4, seconds_ago=-60)
    assert all(map(starts.begin, (signalled, running, done)))
    starts.wait_again(signalled, time.monotonic())
    starts.end(done)

    assert shared.running() == {(running.lease.id, 1)}
    assert shared.ended() == {(done.lease.id, 1)}
    assert starts.waiting == {waiting, signalled}


def test_a_late_job_is_given_back_once_whoever_notices(starts, ended):
    first, second = claim(starts, 2, seconds_ago=2)
    assert not starts.begin(first)
    starts.give_back_late()
    assert not starts.begin(second)
    assert ended == [first, second]
    assert all(run.report["unbegun"] for run in ended)


def test_the_time_that_receivers_take_is_no_delay(starts):
    [run] = claim(starts, 1, seconds_ago=-60)
    assert starts.begin(run)
    run.begin_by -= 600
    starts.wait_again(run, time.monotonic() - 600)
    assert starts.begin(run)


def test_claims_that_are_always_slow_shrink_until_a_job_runs(starts):
    sizes = []
    while len(sizes) < 10:
        runs = claim(starts, starts.room(), seconds_ago=5)
        sizes.append(len(runs))
        if any(run.begin_by > time.monotonic() - 3 for run in runs):
            break
        starts.give_back_late()
        starts.forget(runs)
    assert sizes == [8, 4, 2, 1]


def test_only_so_many_children_leave_at_once_and_the_next_has_their_free_slots():
    def child(busy, *, leaving):
        shared = SimpleNamespace(busy=busy)
        return SimpleNamespace(shared=shared, is_leaving=leaving, phase=Phase.STARTING)

    position = Position()
    position.children = [child(3, leaving=True) for _ in range(MOST_LEAVING)]
    assert position.needs_child()

    position.children.append(last := child(1, leaving=False))
    position.share_slots()
    assert (last.shared.slots_elsewhere, last.shared.may_retire) == (3 * MOST_LEAVING, False)

    last.is_leaving = True
    assert not position.needs_child()
