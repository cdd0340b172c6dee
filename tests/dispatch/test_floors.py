"""A floor spares claims the head of a queue's index, and changes nothing in what they take."""

from datetime import timedelta

import pytest
from django.db import transaction

from queues.controls.pauses import resume
from queues.db.queries import rows
from queues.db.targets import Target
from queues.models import Floor, Job
from queues.sweep import floors
from tests.support.claims import add_in_group, ids, limit, pause_group, pause_task, ready
from tests.support.deck import add_jobs, backdate, operator, succeed, take
from tests.support.plans import forget_plans
from tests.support.races import connect, in_thread

ENTRIES_READ = (
    "SELECT idx_tup_read FROM pg_stat_user_indexes WHERE indexrelname = 'deck_job_waiting'"
)


@pytest.fixture(autouse=True)
def every_head_is_slow(monkeypatch):
    monkeypatch.setattr(floors, "MANY", 0)
    monkeypatch.setattr(floors, "SLOW", timedelta(0))
    monkeypatch.setattr(floors, "MARGIN", timedelta(0))


def find_floor():
    floors.find()
    assert Floor.objects.exists()


def old(ids, seconds=600):
    rows(
        "UPDATE deck_job SET ready_at = ready_at - %s WHERE id = ANY (%s)",
        [timedelta(seconds=seconds), ids],
    )
    return ids


def start():
    """Where a claim would have started when the floor was new, however long ago that is."""
    return rows(
        """SELECT top, since::text FROM deck_floor_of('default', 'default', 'django', NULL,
            (SELECT min(expires_at) - interval '1 second' FROM deck_floor))"""
    )[0]


def test_jobs_of_every_priority_start_in_order():
    low, usual = old(add_jobs(priority=-1), 900), old(add_jobs(2))
    find_floor()
    assert start()[0] == 0
    high = add_jobs(priority=1)
    assert [take()[0].id for _ in range(4)] == high + usual + low


def test_it_stays_below_a_job_whose_transaction_is_still_open():
    add_jobs()
    succeed(*take())
    with transaction.atomic():
        [job] = add_jobs()
        in_thread(find_floor).result(30)
    assert Floor.objects.get().ready_at <= Job.objects.get().ready_at
    assert ids(take()) == [job]


def test_it_stays_below_a_job_that_is_due_and_still_scheduled():
    add_jobs()
    due = old(add_jobs())
    Job.objects.filter(id__in=due).update(state="scheduled")
    find_floor()
    assert ids(take()) == due


@pytest.mark.parametrize("fields", [{"task": "vendor"}, {"group": "a"}], ids=str)
def test_it_passes_a_paused_backlog_only_while_that_is_paused(fields):
    held, plain = old(add_jobs(2, **fields)), add_jobs(2)
    pause_task(), pause_group()
    find_floor()
    assert Floor.objects.get().ready_at > Job.objects.get(id=held[1]).ready_at
    resume(operator, Target("default", **fields))
    assert (ready(), ids(take(9))) == (4, held + plain)


@pytest.mark.parametrize("waits_for", ["its group", "its task"])
def test_a_job_that_comes_back_to_an_older_place_is_taken_at_once(waits_for):
    limit(1, task="vendor")
    added = old(add_in_group(2) if waits_for == "its group" else add_jobs(2, task="vendor"))
    [lease] = take(9)
    find_floor()
    succeed(lease)
    assert (ready(), ids(take(9))) == (1, added[1:])


@pytest.mark.parametrize("clock_moves", [3, -3600])
def test_a_job_that_it_passed_starts_once_it_has_lapsed(clock_moves):
    added = add_jobs()
    find_floor()
    old(added)
    assert start()[1] != "-infinity"
    backdate("deck_floor", clock_moves, "expires_at")
    assert ids(take()) == added


def test_a_quiet_queue_has_none(monkeypatch):
    monkeypatch.setattr(floors, "MANY", 3)
    add_jobs(2)
    floors.find()
    assert not Floor.objects.exists()


@pytest.mark.parametrize("in_group", [{}, {"group": "a", "group_limit": 5}], ids=len)
def test_claims_do_not_read_the_entries_that_an_open_snapshot_keeps(no_statistics, in_group):
    def entries_read():
        rows("SELECT pg_stat_force_next_flush()")
        return rows(ENTRIES_READ)[0][0]

    forget_plans()
    with connect() as report:
        report.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        add_jobs(1000)
        succeed(*take(1000))
        for _ in range(5):  # On a slow machine, the floor may lapse first.
            added = add_jobs(**in_group)
            find_floor()
            before = entries_read()
            assert (ready(), ids(take())) == (1, added)
            if (read := entries_read() - before) < 20:
                break
        assert read < 20
