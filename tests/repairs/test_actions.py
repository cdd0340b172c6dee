import json
from datetime import timedelta

import pytest

from queues.controls.jobs import cancel_job
from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.errors import Conflict, Forbidden, Invalid
from queues.models import AuditEntry, Engine, FinishedJob, Job, Repair
from queues.sweep import steps
from tests.support.deck import (
    add_jobs,
    backdate,
    fail,
    operator,
    principal,
    state,
    succeed,
    take,
    target,
)
from tests.support.races import connect
from tests.support.repairs import carry_out, confirm, failed, preview, scheduled, succeeded, where


def cancelled_http_job(payload):
    [job_id] = add_jobs(engine=Engine.HTTP, payload=payload, reference="order-1")
    cancel_job(operator, "default", job_id)
    return job_id


def test_a_retried_job_keeps_its_id_and_errors_and_gets_all_its_attempts_again():
    [job_id] = failed(nonce=7)
    set_limits(operator, target(), {"max_attempts": 2})
    carry_out("retry", [job_id])
    assert +state().counts == {"waiting": 1}
    [lease] = take()
    assert (lease.id, lease.nonce, lease.attempt, lease.spent) == (job_id, 7, 2, 1)
    assert [entry["message"] for entry in lease.errors] == ["it broke"]
    assert fail(lease) == {job_id: "scheduled"}


def test_a_worker_from_before_the_retry_can_change_nothing():
    add_jobs()
    [old] = take()
    fail(old)
    carry_out("retry")
    [new] = take()
    assert succeed(old) == {}
    assert succeed(new) == {new.id: "succeeded"}


def test_a_job_that_missed_its_deadline_gets_new_deadlines():
    add_jobs(options={"schedule_to_close": 600, "schedule_to_start": 300})
    backdate("deck_job", 1000, "ready_at", "close_by", "overdue_at")
    steps.run_all()
    assert carry_out("retry").done == 1
    job = Job.objects.get()
    assert job.close_by - job.ready_at == timedelta(seconds=600)
    assert job.overdue_at - job.ready_at == timedelta(seconds=300)
    assert len(take()) == 1


def test_a_cancelled_job_can_be_retried_and_is_no_longer_asked_to_stop():
    [job_id] = add_jobs()
    carry_out("cancel", [job_id])
    carry_out("retry", [job_id])
    assert succeed(*take()) == {job_id: "succeeded"}


@pytest.mark.parametrize(("action", "arrange"), [("retry", failed), ("run_now", scheduled)])
def test_idle_workers_are_woken_but_a_pause_still_holds(action, arrange):
    ids = arrange()
    pause(operator, target())
    with connect() as listener:
        listener.autocommit = True
        listener.execute("LISTEN deck")
        confirm(preview(action, ids))
        [heard] = listener.notifies(timeout=30, stop_after=1)
    assert heard.payload == "default/default"
    assert +state().counts == {"waiting": 1}
    assert take() == []


def test_run_now_makes_a_job_due_and_counts_its_deadline_from_now():
    ids = scheduled(options={"schedule_to_close": 600})
    carry_out("run_now", ids)
    job = Job.objects.get()
    assert job.overdue_at == job.close_by == job.ready_at + timedelta(seconds=600)
    assert [lease.id for lease in take()] == ids


def test_run_now_between_attempts_does_not_extend_the_overall_deadline():
    ids = failed(options={"schedule_to_close": 600, "max_attempts": 2, "backoff_seconds": [500]})
    before = Job.objects.get().close_by
    carry_out("run_now", ids)
    assert [(lease.spent, lease.close_by) for lease in take()] == [(2, before)]


def test_a_cancel_ends_queued_jobs_and_asks_running_ones_to_stop():
    ids = add_jobs(2) + scheduled()
    [lease] = take()
    assert carry_out("cancel", ids).done == 3
    assert +state().counts == {"running": 1, "cancelled": 2}
    assert Job.objects.get(id=lease.id).cancel_requested


def test_a_job_that_started_after_the_preview_is_not_cancelled_but_one_that_became_due_is():
    ids = add_jobs() + scheduled()
    repair = preview("cancel", ids)
    [lease] = take()
    carry_out("run_now", ids[1:])
    repair = confirm(repair)
    assert (repair.done, repair.skipped) == (1, 1)
    assert succeed(lease) == {ids[0]: "succeeded"}


def test_a_purge_needs_an_admin_and_the_typed_name():
    failed(2, "Orders")
    with pytest.raises(Forbidden):
        preview("purge", by=operator)
    repair = preview("purge")
    with pytest.raises(Forbidden):
        confirm(repair, operator, typed_name="Orders")
    for wrong in "", "orders", "default":
        with pytest.raises(Invalid, match="Type Orders"):
            confirm(repair, typed_name=wrong)
    assert FinishedJob.objects.count() == 2
    assert confirm(repair, typed_name=" Orders ").done == 2
    assert not FinishedJob.objects.exists()
    assert +state("Orders").counts == {}


def test_a_purge_across_queues_asks_for_the_namespace():
    succeeded(queue="a"), succeeded(queue="b")
    assert carry_out("purge", where("succeeded"), typed_name="default").done == 2


@pytest.mark.parametrize(
    ("action", "arrange"),
    [("purge", add_jobs), ("retry", succeeded), ("run_now", failed), ("cancel", failed)],
)
def test_an_action_is_refused_for_a_state_that_it_does_not_apply_to(action, arrange):
    ids = arrange()
    with pytest.raises(Conflict, match="applies only to"):
        preview(action, ids)
    [job_state] = +state().counts
    with pytest.raises(Invalid, match="applies only to"):
        preview(action, where(job_state))


def test_a_viewer_can_neither_preview_nor_confirm():
    ids = failed()
    for jobs in ids, None:
        with pytest.raises(Forbidden):
            preview("retry", jobs, principal("viewer"))
    with pytest.raises(Forbidden):
        confirm(preview("retry"), principal("viewer"))


def test_an_edit_replaces_one_jobs_arguments_and_leaves_them_nowhere_else():
    ids = failed()
    carry_out("edit", ids, arguments=' {\r\n"kwargs": {"to": "s\\u0000é"}, "args": [1]}\r\n')
    [lease] = take()
    assert json.loads(lease.payload) == {"args": [1], "kwargs": {"to": "s\0é"}}
    assert Repair.objects.get().arguments == ""
    assert "kwargs" not in str(list(AuditEntry.objects.values()))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{'args': []}",
        "[1]",
        '{"args": {}, "kwargs": {}}',
        '{"args": [], "kwargs": {}, "kwarg": {}}',
        pytest.param("[" * 100_000, id="deep"),
        pytest.param(json.dumps({"args": ["x" * 250_000], "kwargs": {}}), id="long"),
    ],
)
def test_an_edit_that_a_worker_could_not_use_is_refused_and_can_be_corrected(text):
    repair = preview("edit", failed())
    with pytest.raises(Invalid) as refusal:
        confirm(repair, arguments=text)
    assert refusal.value.field == "arguments"
    assert confirm(repair, arguments='{"args": [], "kwargs": {}}').done == 1


def test_an_http_jobs_payload_is_stored_as_typed():
    repair = preview("edit", [cancelled_http_job("[1]")])
    for unsendable in "[NaN]", "[1e400]", "[" * 70 + "]" * 70:
        with pytest.raises(Invalid, match="not usable JSON"):
            confirm(repair, arguments=unsendable)
    confirm(repair, arguments='{"b": 1.10, "a": 1e3}')
    job = Job.objects.get()
    assert (job.payload, job.reference) == ('{"b": 1.10, "a": 1e3}', "order-1")


def test_an_edit_of_many_sets_keywords_and_keeps_each_jobs_other_arguments():
    for order in 1, 2:
        failed(payload=json.dumps({"args": [order], "kwargs": {"region": "us", "n": order}}))
    carry_out("edit", arguments='{"region": "eu"}')
    assert [json.loads(lease.payload) for lease in take(2)] == [
        {"args": [order], "kwargs": {"region": "eu", "n": order}} for order in (1, 2)
    ]


def test_an_edit_of_many_leaves_out_http_jobs_and_says_so():
    repair = preview("edit", [*failed(), cancelled_http_job("[1]")])
    assert (repair.total, "one at a time" in repair.shortfall) == (1, True)
    with pytest.raises(Invalid, match="keyword arguments"):
        confirm(repair, arguments="[1]")


def test_an_edit_does_not_overwrite_a_job_that_ran_again_meanwhile():
    ids = failed()
    repair = preview("edit", ids)
    carry_out("retry", ids)
    with pytest.raises(Conflict, match="meanwhile"):
        confirm(repair, arguments='{"args": [1], "kwargs": {}}')
    fail(*take())
    assert confirm(repair, arguments='{"args": [1], "kwargs": {}}').skipped == 1
    assert json.loads(FinishedJob.objects.get().payload)["args"] == []
