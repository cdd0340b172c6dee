"""The jobs pages in the states where a sentence could be false."""

import json
from datetime import timedelta

import pytest

from queues.controls.jobs import cancel_job
from queues.controls.pauses import pause
from queues.db.queries import now
from queues.errors import Conflict
from queues.models import Engine, FinishedJob, Job
from queues.reports import jobs
from queues.reports.recent import NO_ACTIVITY, recent
from queues.sweep import steps
from tests.support.deck import add_jobs, backdate, fail, operator, state, take, target
from tests.support.repairs import carry_out, failed, preview, scheduled, where
from tests.support.visitor import Seen, add_worker, report_gate


def step_for(me, repair):
    return Seen(me.client, me.client.get(f"/repairs/{repair.id}/confirm/"))


def test_a_gated_queue_is_not_said_to_have_no_jobs(me):
    report_gate("celery@a", "mail", backlog=50)
    failures = me.open("failures", queue="mail")
    assert "Deck cannot know" in failures.text() and "No failed jobs" not in failures.text()
    seen = me.open("jobs", queue="mail")
    assert seen.text(".empty h2") == "Deck cannot know"
    assert "Celery keeps" in seen.text(".empty")
    assert "0" not in seen.text("#states")


@pytest.mark.parametrize(("page", "note"), [("failures", "#gate-coverage"), ("jobs", "#left-out")])
def test_a_list_says_which_engines_it_leaves_out(me, page, note):
    report_gate("celery@a", "mail")
    failed(1, "mail")
    failed(1, "other")
    assert "Celery" in me.open(page, queue="mail").text(note)
    assert "Celery" in me.open(page).text(note)
    assert not me.open(page, queue="other").text(note)


def test_a_retried_job_that_was_not_yet_due_keeps_its_date(me):
    due = now() + timedelta(days=30)
    ids = add_jobs(run_after=due.isoformat())
    carry_out("cancel", ids)
    assert "1 job is not due yet" in step_for(me, preview("retry", ids)).text()
    carry_out("retry", ids)
    assert (Job.objects.get().state, Job.objects.get().ready_at) == ("scheduled", due)
    assert take() == []


def test_a_job_that_was_run_ahead_of_its_date_is_retried_at_once():
    ids = scheduled()
    carry_out("run_now", ids)
    fail(*take())
    carry_out("retry", ids)
    assert len(take()) == 1


@pytest.mark.parametrize("deadline", ["schedule_to_start", "schedule_to_close"])
def test_a_retry_into_a_held_queue_warns_of_start_deadlines(me, deadline):
    failed(2, options={deadline: 60})
    failed(1)
    add_worker()
    assert "deadline" not in step_for(me, preview("retry")).text()
    pause(operator, target(), seconds=600)
    said = step_for(me, preview("retry")).text(".effects")
    assert "2 of them must start by a deadline, the shortest 1m" in said
    assert "until it is resumed" not in said


def test_a_job_that_fails_unrun_is_no_attempt():
    failed(1, options={"schedule_to_start": 60})
    carry_out("retry")
    add_jobs(20, options={"schedule_to_start": 60})
    backdate("deck_job", 61, "overdue_at", "ready_at")
    steps.run_all()
    steps.run_all()
    assert state().counts["failed"] == 21
    assert recent(operator, target(), now()).get("default", NO_ACTIVITY).failed == 1


@pytest.mark.parametrize("paused", [False, True])
def test_jobs_that_miss_their_deadlines_reach_the_verdict(me, paused):
    add_worker()
    if paused:
        pause(operator, target())
    add_jobs(3, options={"schedule_to_start": 60})
    backdate("deck_job", 61, "overdue_at", "ready_at")
    steps.run_all()
    steps.run_all()
    assert me.open().text("h1 .danger-text") == "default has jobs that failed unrun"
    assert "3 jobs failed unrun" in me.open("queue", queue="default").text(".page-head")


def test_a_worker_of_another_engine_is_not_a_worker_for_a_retried_job(me):
    failed()
    add_jobs(engine=Engine.HTTP)
    add_worker("http", engine=Engine.HTTP)
    step = step_for(me, preview("retry"))
    assert "no worker for Django jobs" in step.text(".effects")
    add_worker()
    assert step.press("Retry 1 job").status == 409
    assert "no worker" not in step_for(me, preview("retry")).text(".effects")


def test_an_edit_is_filled_in_with_arguments_that_only_their_escapes_make_too_long(me):
    text = "é" * 120_000
    ids = failed(payload=json.dumps({"args": [text, "\ud800"], "kwargs": {}}))
    filled = step_for(me, preview("edit", ids)).text("#id_arguments")
    assert text in filled and json.loads(filled)["args"] == [text, "\ud800"]


def test_a_gate_is_not_a_worker_for_a_retried_job(me):
    failed()
    report_gate("celery@a", "default")
    assert "no worker" in step_for(me, preview("retry")).text(".effects")
    add_worker()
    assert "no worker" not in step_for(me, preview("retry")).text(".effects")


def test_cancel_is_not_offered_for_a_job_that_was_asked_to_stop(me):
    first, second = add_jobs(2)
    take(2)
    cancel_job(operator, "default", first)
    assert "Cancel…" not in me.client.get(f"/jobs/{first}/").text
    assert "Cancel…" in me.open("jobs", state="running").text()
    assert preview("cancel", where("running")).total == 1
    cancel_job(operator, "default", second)
    assert "Cancel…" not in me.open("jobs", state="running").text()
    with pytest.raises(Conflict, match="asked to stop already"):
        preview("cancel", [first])


def test_the_list_of_a_failure_group_shows_its_own_count(me, monkeypatch):
    failed(60, kind="a.Timeout")
    failed(7, kind="a.Refused")
    assert me.open("failures").follow("60").text("#states [aria-current]") == "Failed 60"
    seen = me.open("failures").follow("7")
    assert seen.text("#states [aria-current]") == "Failed 7"
    assert "67" not in seen.text("#states")
    monkeypatch.setattr(jobs, "MOST_READ", 30)
    assert "at least" in me.open("failures").follow("60").text("#states [aria-current]")


def test_a_group_whose_error_type_was_cut_at_a_space_is_retried(me):
    [cut] = failed(kind="x" * 254 + " and more")
    failed(kind="x" * 254)
    page = me.open("failures")
    _, data = page.form("Retry…")
    action = page.html.select("tbody button")[1]["formaction"]
    step = Seen(me.client, me.client.post(action, data, follow=True))
    step.press("Retry 1 job")
    assert Job.objects.get().id == cut
    assert FinishedJob.objects.count() == 1


def test_a_bulk_edit_shows_a_sample_before_anything_is_written(me):
    failed(5, payload='{"args":[7],"kwargs":{"currency":"USD"}}')
    form = step_for(me, preview("edit"))
    step = form.press("Preview", arguments='{"curency": "EUR"}')
    assert step.texts("#sample code")[:2] == [
        '(7, currency="USD")',
        '(7, currency="USD", curency="EUR")',
    ]
    assert "None of these jobs has the keyword curency" in step.text()
    assert not Job.objects.exists()
    assert step.press("Edit and retry 5 jobs", arguments='{"other": 1}').status == 409
    assert "curency" in step.press("Back").text("textarea")
    step.press("Edit and retry 5 jobs")
    assert {job.payload for job in Job.objects.all()} == {
        '{"args":[7],"kwargs":{"currency":"USD","curency":"EUR"}}'
    }


def test_a_bulk_edit_removes_a_keyword_in_every_batch(me, small_batches):
    failed(25, payload='{"args":[],"kwargs":{"curency":"EUR","id":1}}')
    form = step_for(me, preview("edit"))
    assert form.press("Preview").status == 400
    assert "both set and removed" in form.press("Preview", arguments='{"id":2}', remove="id").text()
    form.press("Preview", remove="curency, absent").press("Edit and retry 25 jobs")
    steps.run_all()
    assert [job.payload for job in Job.objects.all()] == ['{"args":[],"kwargs":{"id":1}}'] * 25
