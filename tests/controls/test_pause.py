from datetime import timedelta

import pytest

from queues.controls.limits import set_limits
from queues.controls.namespaces import create_namespace
from queues.controls.pauses import pause, resume
from queues.dispatch import finish
from queues.errors import Changed, Forbidden, Invalid, NamespaceNotFound
from queues.models import AuditEntry, FinishedJob, Job, Pause
from queues.sweep import steps
from tests.support import wait_until
from tests.support.audit import actions
from tests.support.deck import (
    add_jobs,
    admin,
    backdate,
    colleague,
    fail,
    operator,
    principal,
    state,
    succeed,
    take,
    target,
)

QUEUE, ALL = target(), target(None)


def test_a_paused_queue_leases_nothing_and_spends_no_attempt():
    pause(operator, QUEUE, reason="  vendor\r\noutage ")
    [job_id] = add_jobs()
    assert take() == []
    [hold] = state().holds
    assert (hold.actor["label"], hold.reason, hold.deadline) == ("operator", "vendor\noutage", None)

    assert resume(operator, QUEUE).outcome == "resumed"
    [lease] = take()
    assert (lease.id, lease.attempt, lease.spent) == (job_id, 1, 1)


@pytest.mark.parametrize(
    ("first", "second", "outcome", "seconds", "audited"),
    [
        (None, None, "already_paused", None, ["pause"]),
        (None, 15, "already_paused", None, ["pause"]),
        (600, 15, "deadline_moved", 15, ["pause", "move_deadline"]),
        (60, 900, "deadline_moved", 900, ["pause", "move_deadline"]),
        (60, None, "paused", None, ["pause", "pause"]),
    ],
)
def test_a_second_pause_under_the_same_key(first, second, outcome, seconds, audited):
    original = pause(operator, QUEUE, seconds=first, reason="first").pause
    result = pause(colleague, QUEUE, seconds=second)
    [hold] = result.holds
    assert (result.outcome, hold.duration_seconds, actions()) == (outcome, seconds, audited)
    assert hold.deadline == (result.at + timedelta(seconds=seconds) if seconds else None)
    assert hold.since == original.paused_at


def test_resuming_what_is_not_paused_changes_nothing():
    assert resume(operator, QUEUE).outcome == "not_paused"
    assert actions() == []


@pytest.mark.parametrize("keys", [("default", "deploy"), ("deploy", "default")])
def test_lifting_one_pause_never_lifts_another(keys):
    add_jobs()
    for key in keys:
        pause(operator, QUEUE, key=key)
    assert [hold.key for hold in resume(operator, QUEUE, key=keys[0]).holds] == [keys[1]]
    assert take() == []


def test_pause_all_holds_later_queues_and_its_resume_leaves_a_queues_own_pause():
    pause(operator, target("a"))
    pause(colleague, ALL)
    add_jobs(queue="a")
    add_jobs(queue="c")
    assert take(queue="c") == []
    resume(colleague, ALL)
    assert (len(take(queue="a")), len(take(queue="c"))) == (0, 1)


def test_a_timed_pause_ends_with_no_sweep_running():
    add_jobs()
    deadline = pause(operator, QUEUE, seconds=1).pause.deadline
    [lease] = wait_until(take)
    assert lease.started_at >= deadline
    assert (state().holds, Pause.objects.get().resumed_at) == ([], None)


@pytest.mark.parametrize("notice", [steps.run_all, lambda: resume(operator, QUEUE)])
def test_an_expiry_is_recorded_once_at_its_deadline_by_the_system(notice):
    pause(operator, QUEUE, seconds=60)
    backdate("dw_task_queue_pauses", 100, "paused_at", "deadline")
    notice()
    steps.run_all()
    ended, entry = Pause.objects.get(), AuditEntry.objects.get(action="expire")
    assert ended.resumed_at == entry.at == ended.deadline
    assert (ended.resumed_by["type"], actions()) == ("system", ["pause", "expire"])


def test_running_jobs_go_on_and_their_retries_wait():
    set_limits(operator, QUEUE, {"max_attempts": 2})
    add_jobs(2, options={"backoff_seconds": [0]})
    good, bad = take(2)
    pause(operator, QUEUE)
    assert state().summary == "Paused, 2 running"
    assert finish.heartbeat([(good.id, good.attempt)])[good.id].stop is None
    assert (succeed(good), fail(bad)) == ({good.id: "succeeded"}, {bad.id: "scheduled"})
    assert (take(), state().summary) == ([], "Paused, drained")
    resume(operator, QUEUE)
    assert [lease.spent for lease in take()] == [2]


@pytest.mark.parametrize("deadline", ["schedule_to_start", "schedule_to_close"])
def test_deadlines_keep_running_and_a_resume_does_not_revive_the_job(deadline):
    set_limits(operator, QUEUE, {"max_attempts": 5})
    pause(operator, QUEUE)
    add_jobs(options={deadline: 60})
    backdate("deck_job", 61, "overdue_at", "close_by")
    resume(operator, QUEUE)
    assert take() == []
    steps.run_all()
    job = FinishedJob.objects.get()
    assert (job.state, job.error_type, job.attempt) == ("failed", f"{deadline}_timeout", 0)
    assert not Job.objects.exists()


@pytest.mark.parametrize("name", ["a/b", "a b", "50%", "..", "очередь", "<b>", "Orders", " orders"])
def test_queue_names_are_exact(name):
    add_jobs(queue=name)
    add_jobs(queue="orders")
    pause(operator, target(name))
    assert (len(take(queue=name)), len(take(queue="orders"))) == (0, 1)


def test_namespaces_neither_share_nor_lift_each_others_pauses():
    create_namespace(admin, "billing")
    add_jobs()
    add_jobs(namespace="billing")
    pause(operator, target(namespace=" Billing "))
    assert resume(operator, QUEUE).outcome == "not_paused"
    assert (len(take()), len(take(namespace="billing"))) == (1, 0)


@pytest.mark.parametrize(
    "arguments",
    [
        {"seconds": 0},
        {"seconds": 30 * 86400 + 1},
        {"reason": "x" * 1001},
        {"reason": "a\x00b"},
        {"key": "two words"},
        {"key": "window:1"},
    ],
)
def test_bad_input_is_refused_and_nothing_is_recorded(arguments):
    with pytest.raises(Invalid):
        pause(operator, QUEUE, **arguments)
    assert (Pause.objects.count(), actions()) == (0, [])


@pytest.mark.parametrize("control", [pause, resume])
@pytest.mark.parametrize(
    "who", [principal("viewer"), principal("worker"), principal("admin", namespaces=["other"])]
)
def test_other_roles_and_other_namespaces_are_refused(control, who):
    with pytest.raises(Forbidden):
        control(who, QUEUE)


def test_a_mistyped_namespace_is_not_paused_into_being():
    with pytest.raises(NamespaceNotFound):
        pause(operator, target(namespace="prodution"))


def test_one_click_resume_is_bound_to_the_pause_that_was_displayed():
    [displayed] = pause(operator, QUEUE, seconds=60).holds
    pause(colleague, QUEUE, seconds=900)
    with pytest.raises(Changed):
        resume(operator, QUEUE, version=displayed.version)
    assert len(state().holds) == 1


def test_a_pause_holds_and_can_be_lifted_after_the_clock_steps_back():
    add_jobs()
    pause(operator, QUEUE)
    backdate("dw_task_queue_pauses", -60, "paused_at")
    assert (take(), state().summary) == ([], "Paused, drained")
    assert pause(operator, QUEUE).outcome == "already_paused"
    assert resume(operator, QUEUE).outcome == "resumed"
    assert len(take()) == 1
