"""A confirmation acts on what it showed, and only once."""

import pytest
from django.db.models.functions import Now

from queues.controls import builds, previews
from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.dispatch import workers
from queues.models import AuditEntry, Confirmation, Engine, Job, Pause, Repair
from queues.reports.queue_state import QueueState
from queues.sweep import pruning
from tests.support.deck import add_jobs, backdate, colleague, state, target
from tests.support.races import blocked, connect, uncommitted
from tests.support.repairs import failed
from tests.support.visitor import Seen, add_worker, report_gate

QUEUE = target()
CHANGED = "changed after you opened this"


def repair_step(me, action, ids):
    repair = previews.preview_jobs(colleague, Repair.Action(action), "default", ids)
    return Seen(me.client, me.client.get(f"/repairs/{repair.id}/confirm/"))


@pytest.fixture
def resuming(me):
    add_jobs()
    pause(colleague, QUEUE)
    return me.open("resume", queue="default")


@pytest.mark.parametrize("first_try", [{}, {"rate_limit": "5o"}])
def test_a_colleagues_cap_is_announced_shown_and_kept(resuming, first_try):
    set_limits(colleague, QUEUE, {"max_workers": 2})
    again = resuming.press("Resume queue", **first_try)
    assert CHANGED in again.text()
    assert again.form("Resume queue")[1]["max_workers"] == "2"
    again.press("Resume queue", rate_limit="")
    assert (state().holds, state().limits.max_workers) == ([], 2)


def test_a_colleagues_rate_keeps_its_period_beside_my_cap_and_the_outcome_names_my_cap(resuming):
    set_limits(colleague, QUEUE, {"rate_limit": 100, "rate_period_seconds": 60})
    done = resuming.press("Resume queue", max_workers="3").press("Resume queue")
    limits = state().limits
    assert (limits.max_workers, limits.rate_limit, limits.rate_period_seconds) == (3, 100, 60)
    assert "Resumed default. Changed the limits of default: max workers to 3." in done.text()


def test_a_change_that_commits_while_a_confirmation_waits_for_the_lock_is_seen(resuming):
    with uncommitted(set_limits, colleague, QUEUE, {"max_workers": 2}):
        answer = blocked(resuming.press, "Resume queue")
    assert CHANGED in answer.result(30).text()
    assert state().holds


def test_resume_all_notices_that_a_queue_would_no_longer_stay_held(me):
    pause(colleague, QUEUE)
    pause(colleague, target(None))
    step = me.open("resume")
    resume(colleague, QUEUE)
    assert CHANGED in step.press("Resume all queues").text()


def test_a_retry_that_said_paused_starts_nothing_once_the_queue_is_resumed(me):
    ids = failed(2)
    pause(colleague, QUEUE)
    step = repair_step(me, "retry", ids)
    resume(colleague, QUEUE)
    again = step.press("Retry 2 jobs")
    assert (CHANGED in again.text(), Job.objects.count()) == (True, 0)
    again.press("Retry 2 jobs")
    assert Job.objects.count() == 2


def test_a_drain_notices_that_no_other_build_would_carry_on(me):
    add_worker("one", build="v1"), add_worker("two", build="v2")
    step = me.open("drain_build", queue="default", build="v1")
    builds.drain_build(colleague, QUEUE, "v2")
    again = step.press("Drain build").text()
    assert CHANGED in again
    assert "No other build has a live worker" in again


def test_forget_notices_a_worker_that_came_back_and_fell_silent_again(me):
    add_worker()
    backdate("deck_worker", 9000, "last_seen_at")
    step = me.open("forget_worker", worker="worker")
    backdate("deck_worker", -5000, "last_seen_at")
    assert CHANGED in step.press("Forget worker").text()


def test_forgetting_an_engine_notices_a_gate_that_has_connected(me):
    report_gate("old", "default")
    workers.deregister("default", "old")
    step = me.open("forget_engine", queue="default", engine=Engine.CELERY)
    report_gate("new", "default")
    assert "cannot be forgotten" in step.press("Forget Celery").text()


def test_a_repeat_gets_the_first_answer_and_does_not_undo_what_came_between(me):
    step = me.open("pause", queue="default")
    first = step.press("Pause queue").text(".notice")
    resume(colleague, QUEUE)
    assert step.press("Pause queue").text(".notice") == first
    assert not state().holds


def test_two_copies_at_once_act_once(me):
    step = me.open("pause", queue="default")
    action, data = step.form("Pause queue", preset="60")
    with connect() as claim:
        claim.execute("SELECT deck_lock('default', 'default', false)")
        headers = {"HX-Request": "true", "HX-Target": "dialog"}
        copies = [blocked(me.client.post, action, data, headers=headers) for _ in range(2)]
    [said] = {copy.result(30)["HX-Trigger"] for copy in copies}
    assert "Pause set on default" in said
    assert AuditEntry.objects.filter(queue="default").count() == 1


def test_a_repeat_with_other_arguments_says_that_they_were_not_used(me):
    [job] = failed()
    step, button = repair_step(me, "edit", [job]), f"Edit and retry job {job}"
    step.press(button, arguments='{"args": [1], "kwargs": {}}')
    said = step.press(button, arguments='{"args": [2], "kwargs": {}}').text()
    assert "already confirmed this with other values" in said
    assert "[1]" in Job.objects.get().payload


def test_old_confirmations_are_pruned(me):
    me.open("pause", queue="default").press("Pause queue")
    pruning.prune()
    assert Confirmation.objects.exists()
    backdate("deck_confirmation", 2 * 86400, "at")
    pruning.prune()
    assert not Confirmation.objects.exists()


def test_until_resumed_removes_only_the_deadline_and_each_reason_keeps_its_author(me):
    before = pause(colleague, QUEUE, seconds=600, reason="vendor down").pause
    page = me.open("pause", queue="default").press("Change the pause", reason="still down")
    after = Pause.objects.get()
    assert (after.deadline, after.reason) == (None, "vendor down")
    assert (after.paused_at, after.paused_by) == (before.paused_at, before.paused_by)
    assert "set by operator, who added “still down” on-call: vendor down" in page.text("#banners")
    assert "now lasts until resumed" in page.text()


def test_going_back_from_the_limits_review_keeps_what_was_typed(me):
    review = me.open("limits", queue="default").press("Review changes", max_workers="7")
    review = review.press("Back", reason="too many").press("Review changes", max_attempts="2")
    review.press("Change limits")
    assert (state().limits.max_workers, state().limits.max_attempts) == (7, 2)
    assert AuditEntry.objects.get(action="set_limits").reason == "too many"


def test_going_back_from_a_windows_preview_keeps_what_was_typed(me):
    preview = me.open("add_window").press("Preview", target="*", end="90m")
    again = preview.press("Back", reason="backup").press("Preview")
    typed = again.form("Add window")[1]
    assert (typed["end"], typed["reason"]) == ("90m", "backup")


def test_an_edit_whose_preview_has_expired_still_shows_what_was_typed(me):
    [job] = failed()
    step = repair_step(me, "edit", [job])
    Repair.objects.update(expires_at=Now())
    page = step.press(f"Edit and retry job {job}", arguments='{"args": ["long"], "kwargs": {}}')
    assert "has expired" in page.text()
    assert page.texts("textarea") == ['{"args": ["long"], "kwargs": {}}']


@pytest.mark.parametrize(("step", "verb"), [("pause_all", "Pause"), ("resume", "Resume")])
def test_confirming_for_all_queues_reads_none_of_them_while_claims_wait(
    me, monkeypatch, step, verb
):
    add_jobs(queue="mail")
    if step == "resume":
        pause(colleague, target(None))
    action, data = me.open(step).form(f"{verb} all queues")
    read = []
    monkeypatch.setattr(QueueState, "add_up", lambda queue: read.append(queue.name))
    assert me.client.post(action, data).status_code == 302
    assert read == []
