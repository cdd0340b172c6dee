"""Run now, Switch off and Switch on."""

import pytest

from queues.audit.sentences import sentence
from queues.controls import pauses, schedules
from queues.db.queries import now
from queues.errors import Forbidden, Invalid, NotFound
from queues.models import AuditEntry, Job, TaskSchedule
from queues.recurring import advancing
from tests.support.deck import add_jobs, colleague, operator, principal, take, target
from tests.support.races import blocked, uncommitted
from tests.support.recurring import TASK, declared, make_due, occur, start_worker, stop_worker

CONTROLS = [schedules.run_now, schedules.switch_off, schedules.switch_on]


@pytest.fixture(autouse=True)
def _declared(monkeypatch):
    monkeypatch.setattr(advancing, "BRIEF_WAITS", "SET LOCAL lock_timeout = 0")
    start_worker("a", declared())


def audited():
    entries = AuditEntry.objects.filter(subject=TASK).order_by("id")
    return [(str(sentence(entry)), entry.reason) for entry in entries]


def test_run_now_adds_one_job_that_obeys_a_pause_and_leaves_the_next_time():
    pauses.pause(colleague, target())
    before = TaskSchedule.objects.get().next_at
    first = schedules.run_now(operator, "default", f" {TASK} ", "the figures were wrong")
    again = schedules.run_now(colleague, "default", TASK)
    job = Job.objects.get()
    assert (first.outcome, first.job_id) == ("enqueued", job.id)
    assert (again.outcome, again.job_id, again.changed) == ("already_enqueued", job.id, False)
    assert not take() and TaskSchedule.objects.get().next_at == before
    said = f"operator enqueued the recurring task {TASK} in default, as job {job.id}"
    assert audited() == [(said, "the figures were wrong")]


def test_run_now_says_so_when_a_unique_tasks_twin_stands_for_it():
    start_worker("b", declared(unique_key="a" * 32))
    [twin] = add_jobs(task=TASK, unique_key="a" * 32, run_after="2100-01-01T00:00Z")
    assert f"job {twin} has yet to start" in schedules.run_now(operator, "default", TASK).message
    assert [lease.id for lease in take(2)] == [twin]


def test_run_now_and_an_occurrence_at_once_make_one_job():
    make_due()
    with uncommitted(advancing.advance, "default", TASK):
        clicked = blocked(schedules.run_now, operator, "default", TASK)
    assert clicked.result(30).outcome == "already_enqueued" and Job.objects.count() == 1


def test_a_schedule_stays_off_through_a_deploy_and_makes_nothing_up():
    schedules.switch_off(operator, "default", TASK, "bad data")
    again = schedules.switch_off(colleague, "default", TASK)
    assert again.outcome == "already_off" and "operator had already" in again.message
    occur()
    start_worker("b", declared(priority=1))
    occur()
    stop_worker("a")
    stop_worker("b")
    make_due()
    assert schedules.switch_on(colleague, "default", TASK).outcome == "switched_on"
    assert schedules.switch_on(colleague, "default", TASK).outcome == "already_on"
    start_worker("c", declared(priority=1))
    assert not Job.objects.exists() and TaskSchedule.objects.get().next_at > now()
    occur()
    assert Job.objects.count() == 1
    assert audited() == [
        (f"operator switched off the schedule of {TASK} in default", "bad data"),
        (f"on-call switched on the schedule of {TASK} in default", ""),
    ]


def test_an_occurrence_that_waited_for_a_switch_off_makes_no_job():
    make_due()
    with uncommitted(schedules.switch_off, operator, "default", TASK):
        sweep = blocked(advancing.advance_all)
    sweep.result(30)
    assert not Job.objects.exists() and TaskSchedule.objects.get().off_at


def test_a_switch_off_that_waited_for_an_occurrence_names_its_job():
    make_due()
    with uncommitted(advancing.advance, "default", TASK):
        off = blocked(schedules.switch_off, operator, "default", TASK)
    assert f"Job {Job.objects.get().id} was enqueued already" in off.result(30).message


@pytest.mark.parametrize("control", CONTROLS)
def test_a_wrong_role_namespace_or_name_changes_nothing(control):
    for who in principal("viewer"), principal("worker"), principal("admin", namespaces=["eu"]):
        with pytest.raises(Forbidden):
            control(who, "default", TASK)
    for namespace, task in ("eu", TASK), ("default", "report"):
        with pytest.raises(NotFound, match="whole path"):
            control(operator, namespace, task)
    for task, reason in (" ", ""), ("a\0", ""), ("t" * 256, ""), (TASK, "r" * 1001):
        with pytest.raises(Invalid):
            control(operator, "default", task, reason)
    assert not audited() and not Job.objects.exists()
