import pytest

from queues.controls.jobs import cancel_job
from queues.controls.limits import set_limits
from queues.controls.namespaces import create_namespace
from queues.dispatch import finish
from queues.errors import Forbidden, NotFound
from queues.models import AuditEntry, FinishedJob, Job
from tests.support.deck import (
    add_jobs,
    admin,
    fail,
    operator,
    principal,
    state,
    succeed,
    take,
    target,
)
from tests.support.races import blocked, uncommitted, uncommitted_claim


def test_a_waiting_job_is_cancelled_and_audited_once():
    [job_id] = add_jobs()
    assert cancel_job(operator, "default", job_id, " wrong customer ") == "cancelled"
    assert cancel_job(operator, "default", job_id) == "already_finished"
    assert FinishedJob.objects.get().state == "cancelled"
    assert +state().counts == {"cancelled": 1}
    entry = AuditEntry.objects.get()
    assert (entry.actor, entry.action, entry.queue) == ("operator", "cancel", "default")
    assert (entry.subject, entry.reason) == (str(job_id), "wrong customer")


def test_a_running_job_is_asked_to_stop_and_keeps_its_slot_until_it_does():
    set_limits(operator, target(), {"max_workers": 1})
    add_jobs(2)
    [lease] = take()
    assert cancel_job(operator, "default", lease.id) == "asked_to_stop"
    assert cancel_job(operator, "default", lease.id) == "asked_to_stop"
    assert AuditEntry.objects.filter(action="cancel").count() == 1
    assert finish.heartbeat([(lease.id, lease.attempt)])[lease.id].stop == "cancelled"
    assert take() == []
    assert fail(lease) == {lease.id: "cancelled"}
    assert len(take()) == 1


def test_a_cancel_waits_for_a_claim_in_flight_and_then_asks_the_job_to_stop():
    [job_id] = add_jobs()
    with uncommitted_claim():
        outcome = blocked(cancel_job, operator, "default", job_id)
    assert outcome.result(30) == "asked_to_stop"
    assert Job.objects.get().cancel_requested


def test_a_claim_passes_over_a_job_that_is_being_cancelled():
    [job_id] = add_jobs()
    with uncommitted(cancel_job, operator, "default", job_id):
        assert take() == []
    assert FinishedJob.objects.get().attempt == 0


def test_a_success_waits_for_a_cancel_in_flight_and_then_notes_it():
    add_jobs(3)
    leases = take(3)
    with uncommitted(cancel_job, operator, "default", leases[1].id):
        reported = blocked(succeed, *leases)
    states = reported.result(30)
    assert [states[lease.id] for lease in leases] == ["succeeded"] * 3
    assert FinishedJob.objects.get(cancelled_late=True).id == leases[1].id


def test_a_cancel_needs_the_role_and_reaches_no_other_namespace():
    create_namespace(admin, "other")
    [job_id] = add_jobs()
    with pytest.raises(Forbidden):
        cancel_job(principal("viewer"), "default", job_id)
    for namespace, wanted in ("other", job_id), ("default", 10**30):
        with pytest.raises(NotFound):
            cancel_job(operator, namespace, wanted)
    assert not Job.objects.get().cancel_requested
