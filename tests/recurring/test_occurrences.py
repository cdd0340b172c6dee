"""Each occurrence makes exactly one job, and a gap makes one and not a pile."""

from datetime import datetime, timedelta

import pytest
from django.db import OperationalError

from queues.controls import namespaces, pauses
from queues.db.queries import now
from queues.errors import Conflict
from queues.models import Declaration, Job, TaskSchedule
from queues.recurring import advancing, jobs
from queues.sweep import steps
from tests.support.deck import add_jobs, admin, operator, take, target
from tests.support.races import blocked, uncommitted
from tests.support.recurring import TASK, declared, make_due, occur, start_worker, stop_worker


@pytest.fixture
def patient(monkeypatch):
    """A staged race may keep its lock for as long as the machine needs."""
    monkeypatch.setattr(advancing, "BRIEF_WAITS", "SET LOCAL lock_timeout = 0")


def test_a_new_schedule_waits_for_its_first_occurrence_and_then_makes_one_job():
    start_worker("a", declared(priority=3, options={"start_to_close": 5}))
    first = TaskSchedule.objects.get().next_at
    steps.run_all()
    assert not Job.objects.exists() and first > now()
    make_due()
    steps.run_all()
    steps.run_all()
    job = Job.objects.get()
    assert (job.task, job.priority, job.options) == (TASK, 3, {"start_to_close": 5})
    assert job.nonce and TaskSchedule.objects.get().next_at == first


def test_two_workers_that_find_one_occurrence_due_make_one_job(patient):
    start_worker("a", declared())
    make_due()
    with uncommitted(advancing.advance, "default", TASK):
        second = blocked(advancing.advance_all)
    second.result(30)
    assert Job.objects.count() == 1
    assert TaskSchedule.objects.get().skipped == 0  # The second found nothing due.


def test_two_workers_that_find_a_new_schedule_store_it_once(patient):
    start_worker("a", declared())
    TaskSchedule.objects.all().delete()
    with uncommitted(advancing.advance, "default", TASK):
        second = blocked(advancing.advance, "default", TASK)
    second.result(30)
    assert TaskSchedule.objects.count() == 1


def test_a_process_that_dies_half_way_loses_no_occurrence_and_doubles_none(monkeypatch):
    def die(*_, **__):
        raise OperationalError("the connection is lost")

    start_worker("a", declared())
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(TaskSchedule, "save", die)
        occur()
    assert not Job.objects.exists()
    advancing.advance_all()
    assert Job.objects.count() == 1


def test_a_week_with_no_worker_leaves_one_job_when_one_returns():
    start_worker("a", schedule := declared())
    stop_worker("a")
    occur(seconds_ago=7 * 86400)
    assert not Job.objects.exists()
    start_worker("b", schedule)
    take()
    advancing.advance_all()
    assert Job.objects.count() == 1


def test_a_pause_leaves_one_job():
    start_worker("a", declared())
    pauses.pause(operator, target())
    for _ in range(4):
        occur()
    assert (Job.objects.count(), TaskSchedule.objects.get().skipped) == (1, 3)


def test_a_job_that_has_started_does_not_keep_the_next_from_being_made():
    start_worker("a", declared())
    for _ in range(jobs.JOBS_KEPT + 1):
        occur()
        [lease] = take()
    kept = TaskSchedule.objects.get().job_ids
    assert (len(kept), kept[-1]) == (jobs.JOBS_KEPT, lease.id)


def test_an_open_transaction_with_a_unique_tasks_twin_delays_only_that_schedule(monkeypatch):
    monkeypatch.setattr(advancing, "BRIEF_WAITS", "SET LOCAL lock_timeout = '50ms'")
    start_worker("a", declared(unique_key="a" * 32), declared(task="shop.other"))
    with uncommitted(add_jobs, task=TASK, unique_key="a" * 32) as twin:
        occur()
        assert Job.objects.get().task == "shop.other"
    advancing.advance_all()
    assert TaskSchedule.objects.get(task=TASK).job_ids == twin and Job.objects.count() == 2


def test_a_schedule_that_this_host_cannot_read_stops_no_other(caplog):
    start_worker("a", declared(task="shop.a"), declared(task="shop.b"), declared(task="shop.c"))
    Declaration.objects.filter(task="shop.b").update(time_zone="Mars/Olympus")
    occur()
    assert set(Job.objects.values_list("task", flat=True)) == {"shop.a", "shop.c"}
    assert "schedule_failed" in caplog.text


@pytest.mark.parametrize(
    ("cron", "start", "hours", "expected"),
    [
        # Berlin skips 02:00 to 03:00 on 31 March 2030, at 01:00 UTC.
        ("30 2 * * *", "2030-03-30T23:00Z", 4, ["01:00"]),
        ("30 * * * *", "2030-03-30T23:00Z", 3, ["23:30", "00:30", "01:30"]),
        # It repeats that hour on 27 October, from 01:00 UTC.
        ("30 2 * * *", "2030-10-26T23:00Z", 4, ["00:30"]),
        ("*/30 * * * *", "2030-10-26T23:50Z", 2, ["00:00", "00:30", "01:00", "01:30"]),
    ],
)
def test_clock_changes_neither_lose_nor_double_a_job(monkeypatch, cron, start, hours, expected):
    made, at = [], datetime.fromisoformat(start)
    monkeypatch.setattr(advancing, "now", lambda: at)
    monkeypatch.setattr(jobs, "add", lambda _: made.append(f"{at:%H:%M}"))
    start_worker("a", schedule := declared(cron, zone="Europe/Berlin"))
    TaskSchedule.objects.update(next_at=schedule.cron.next_after(at))
    made.clear()
    for _ in range(hours * 6):
        at += timedelta(minutes=10)
        advancing.advance("default", TASK)
    assert made == expected


def test_deleting_a_namespace_waits_for_a_job_that_is_being_made_and_takes_its_schedules():
    namespaces.create_namespace(admin, "eu")
    start_worker("a", declared(), namespace="eu")
    make_due()
    with uncommitted(advancing.advance, "eu", TASK):
        deleting = blocked(namespaces.delete_namespace, admin, "eu")
    assert isinstance(deleting.exception(30), Conflict) and TaskSchedule.objects.exists()
    Job.objects.all().delete()
    namespaces.delete_namespace(admin, "eu")
    assert not TaskSchedule.objects.exists() and not Declaration.objects.exists()
