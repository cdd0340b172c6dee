"""Claims and finishes that overlap neither pass a group's limit nor leave a slot empty."""

from datetime import timedelta

import pytest
from django.db import transaction

from queues.db.queries import now, rows
from queues.models import Job
from queues.sweep import steps
from tests.support import wait_until
from tests.support.claims import add_in_group as add
from tests.support.claims import ids, set_aside, succeed_in_transaction
from tests.support.deck import (
    backdate,
    succeed,
    take,
)
from tests.support.races import blocked, connect, in_thread, uncommitted, uncommitted_claim


def test_a_claim_of_another_queue_skips_a_group_that_is_being_claimed():
    add()
    add(queue="other")
    free = add(queue="other", group="b")
    with uncommitted_claim() as status:
        assert status == "leased"
        assert ids(take(9, "other")) == free
    assert not take(9, "other")


def test_a_claim_of_jobs_that_run_alone_skips_it_too():
    add(), add(queue="other")
    Job.objects.update(alone=True)
    with uncommitted_claim(alone=True) as status:
        assert (status, take(9, "other", alone=True)) == ("leased", [])


@pytest.mark.parametrize("first_state", ["waiting", "scheduled"])
def test_no_job_passes_one_that_another_transaction_has_locked(first_state):
    first, _ = add(2)
    Job.objects.filter(id=first).update(state=first_state)
    with connect() as other:
        other.execute("SELECT FROM deck_job WHERE id = %s FOR UPDATE", [first])
        assert not take(9)
    assert ids(take(9)) == [first]


def test_a_finish_waits_for_a_claim_that_is_setting_the_next_job_aside():
    add()
    [lease], second = take(), add()
    with uncommitted_claim() as status:
        assert status == "empty"
        finishing = blocked(succeed, lease)
    finishing.result(30)
    assert ids(take()) == second


def test_a_claim_sets_nothing_aside_behind_a_job_that_is_finishing():
    add()
    [lease], second = take(), add()
    with uncommitted(succeed_in_transaction, lease):
        assert not take()
    assert ids(take()) == second


def add_job_behind_a_running_one():
    """A claim that sets it aside waits there for anyone who has locked the table."""
    add(group="busy", queue="other")
    take(queue="other")
    add(group="busy")


def test_a_job_that_is_committed_in_the_middle_of_a_claim_adds_no_slot():
    first = add(limit=2)
    add_job_behind_a_running_one()
    add(2, "busy")
    with transaction.atomic():
        late = add(limit=2)
        in_thread(add, limit=2).result(30)
        rows("LOCK deck_job IN SHARE MODE")
        claiming = blocked(take, 3)
    assert ids(claiming.result(30)) == first + late


def test_a_deadline_that_passes_in_the_middle_of_a_claim_adds_no_slot():
    [first] = add()
    add_job_behind_a_running_one()
    add()
    Job.objects.filter(id=first).update(overdue_at=(deadline := now() + timedelta(seconds=1)))
    with transaction.atomic():
        rows("LOCK deck_job IN SHARE MODE")
        claiming = blocked(take, 3)
        wait_until(lambda: now() > deadline)
    assert len(claiming.result(30)) == 1


def test_nor_does_it_for_jobs_that_run_alone():
    add()
    take()
    add(options={"schedule_to_start": 600})
    Job.objects.update(alone=True)
    backdate("deck_job", 601, "ready_at", "overdue_at")
    admits = "SELECT deck_group_admits(job, NULL, ready_at) FROM deck_job job WHERE attempt = 0"
    assert rows(admits) == [(False,)]


@pytest.mark.parametrize("finder", ["sweep", "claim"])
def test_a_slot_that_two_finishes_both_missed_is_filled(finder):
    added = add(4, limit=2)
    one, other = take(9)
    with uncommitted(succeed_in_transaction, one):
        succeed(other)
    assert set_aside() == added[3:]
    if finder == "sweep":
        steps.run_all()
        assert ids(take(9)) == added[2:]
    else:
        assert ids(take(9) + take(9)) == added[2:]
