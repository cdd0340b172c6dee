import pytest
from django.db import connection

from queues.audit.sentences import sentence
from queues.controls import previews
from queues.controls.namespaces import create_namespace
from queues.controls.repairs import confirm as confirm_in
from queues.controls.repairs import stop
from queues.errors import Conflict, Forbidden, NotFound
from queues.models import AuditEntry, FinishedJob, Job, Repair, RepairBatch
from queues.repairs import batches
from queues.sweep import steps
from tests.support import wait_until
from tests.support.deck import (
    admin,
    backdate,
    colleague,
    fail,
    operator,
    principal,
    state,
    take,
)
from tests.support.races import blocked, connect, in_thread, uncommitted
from tests.support.repairs import carry_out, confirm, failed, preview, where

pytestmark = pytest.mark.usefixtures("small_batches")


def story():
    return [str(sentence(entry)) for entry in AuditEntry.objects.order_by("at", "id")]


def progress(repair):
    repair.refresh_from_db()
    return repair.status, repair.done, repair.skipped, repair.untouched


def test_confirming_twice_retries_only_what_was_previewed_and_only_once():
    ids = failed(100)
    repair = preview("retry")
    assert (repair.total, Job.objects.count()) == (100, 0)
    carry_out("retry", ids[45:55], colleague)
    fail(*take(10))
    later = failed(20)

    confirm(repair, operator, reason="vendor is back")
    confirm(repair, operator)
    steps.run_all()
    assert progress(repair) == ("done", 90, 10, 0)
    assert sorted(Job.objects.values_list("id", flat=True)) == ids[:45] + ids[55:]
    assert sorted(FinishedJob.objects.values_list("id", flat=True)) == ids[45:55] + later

    fail(*take(90))
    confirm(repair, operator)
    steps.run_all()
    assert +state().counts == {"failed": 120}
    assert story() == [
        "on-call retried 10 jobs in default",
        "operator began retrying 100 jobs in default",
        "operator retried 90 jobs in default, 10 skipped",
    ]
    last = AuditEntry.objects.latest("id")
    assert (last.reason, last.entrance) == ("vendor is back", "command")


def test_two_confirms_at_once_do_the_work_once():
    failed(5)
    repair = preview("retry")
    with uncommitted(confirm, repair):
        second = blocked(confirm, repair)
    assert second.result(30).done == 5
    assert story() == ["admin retried 5 jobs in default"]


@pytest.mark.parametrize(("first", "second"), [("retry", "purge"), ("purge", "retry")])
def test_of_two_repairs_of_the_same_jobs_the_second_skips_them(first, second):
    failed(5)
    one, other = preview(first), preview(second)
    with uncommitted(confirm, one, typed_name="default"):
        late = blocked(confirm, other, typed_name="default")
    assert (late.result(30).done, late.result().skipped) == (0, 5)
    assert +state().counts == ({"waiting": 5} if first == "retry" else {})


def test_a_stop_waits_for_the_batch_in_hand_and_leaves_the_rest_untouched():
    failed(50)
    repair = confirm(preview("retry"), operator)
    with uncommitted(lambda: batches.do_batch(Repair.objects.select_for_update().get())):
        stopped = blocked(stop, colleague, "default", repair.id)
    assert stopped.result(30).done == 20
    stop(operator, "default", repair.id)
    confirm(repair)
    steps.run_all()
    assert progress(repair) == ("stopped", 20, 0, 30)
    assert +state().counts == {"waiting": 20, "failed": 30}
    assert not RepairBatch.objects.exists()
    assert story()[1:] == [
        "on-call stopped short of retrying 30 jobs in default",
        "operator retried 20 jobs in default, 30 untouched",
    ]


def test_a_second_process_leaves_alone_a_repair_that_one_is_working_on(caplog):
    failed(30)
    repair = confirm(preview("retry"))
    with connect() as other:
        other.execute("SELECT FROM deck_repair FOR UPDATE")
        assert batches.advance() is False
    assert "repair_waiting_for_a_lock" not in caplog.text
    assert progress(repair) == ("running", 10, 0, 20)


def test_a_process_that_dies_mid_batch_leaves_it_untouched_for_another(monkeypatch):
    failed(30)
    repair = confirm(preview("retry"))

    def die(batch):
        assert Job.objects.count() == 20
        connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")

    with monkeypatch.context() as patch:
        patch.setattr(RepairBatch, "delete", die)
        assert "terminating connection" in str(in_thread(batches.advance).exception(30))
    assert progress(repair) == ("running", 10, 0, 20)
    assert +state().counts == {"waiting": 10, "failed": 20}
    wait_until(lambda: steps.run_all() or progress(repair) == ("done", 30, 0, 0))
    assert +state().counts == {"waiting": 30}


def test_a_locked_job_delays_only_its_own_repair():
    ids = failed(20, "a")
    failed(20, "b")
    stuck, free = (confirm(preview("retry", where(queue=queue))) for queue in "ab")
    with connect() as other:
        other.execute("SELECT FROM deck_finished_job WHERE id = %s FOR UPDATE", ids[-1:])
        batches.advance()
    assert (progress(stuck)[0], progress(free)[0]) == ("running", "done")
    steps.run_all()
    assert progress(stuck) == ("done", 20, 0, 0)


def test_large_payloads_make_smaller_batches(monkeypatch):
    monkeypatch.setattr(previews, "BATCH_BYTES", 100)
    failed(6, payload=f'"{"x" * 48}"')
    assert [len(batch.jobs) for batch in preview("retry").batches.all()] == [2, 2, 2]


def test_a_preview_says_when_it_holds_only_some_of_the_matches(monkeypatch):
    monkeypatch.setattr(previews, "MOST_JOBS", 5)
    failed(10)
    assert "at most 5" in carry_out("retry").shortfall
    assert carry_out("retry").shortfall == ""
    assert +state().counts == {"waiting": 10}


def test_a_preview_says_when_its_search_stopped_early(monkeypatch):
    monkeypatch.setattr(previews, "MOST_READ", 10)
    failed(task="rare"), failed(30), failed(task="rare")
    repair = preview("retry", where(task="rare"))
    assert (repair.total, "The search stopped at" in repair.shortfall) == (1, True)


def test_an_old_preview_cannot_be_confirmed_and_is_pruned_but_a_running_repair_is_not():
    failed(30)
    old, running = preview("retry"), confirm(preview("retry"))
    backdate("deck_repair", 15 * 60, "expires_at")
    with pytest.raises(Conflict, match="expired"):
        confirm(old)
    backdate("deck_repair", 3600, "expires_at")
    batches.prune()
    assert list(Repair.objects.all()) == [running]
    steps.run_all()
    assert progress(running) == ("done", 30, 0, 0)
    backdate("deck_repair", 7 * 86400, "ended_at")
    steps.run_all()
    assert not Repair.objects.exists() and not RepairBatch.objects.exists()


def test_no_repair_reaches_into_another_namespace():
    create_namespace(admin, "other")
    theirs, _ = failed(namespace="other"), failed(20)
    outsider = principal("admin", namespaces=["other"])
    with pytest.raises(Conflict):
        preview("retry", theirs)
    repair = preview("retry")
    assert repair.total == 20
    for act in confirm_in, stop:
        with pytest.raises(Forbidden):
            act(outsider, "default", repair.id)
        with pytest.raises(NotFound):
            act(outsider, "other", repair.id)
