"""A large payload is stored once, apart from its job, and nobody can tell."""

import json

import pytest

from queues.controls.namespaces import create_namespace, delete_namespace
from queues.models import FinishedJob, Job, LargePayload
from queues.repairs import matching
from queues.reports import jobs
from queues.reports.job_details import job_details
from queues.sweep import steps
from queues.tasks import enqueue_many
from tests.support import tasks
from tests.support.deck import admin, backdate, fail, operator, succeed, take
from tests.support.repairs import carry_out, failed, succeeded, where

SMALL, LARGE, OTHER = (
    json.dumps({"args": [text], "kwargs": {}}) for text in ("small", "é\0" * 9000, "x" * 9000)
)


def test_each_job_keeps_its_own_arguments_through_its_whole_life():
    texts = ["a", "b" * 100_000, "\x1e", "\x1e" * 1400, "c" * 1400, "d" * 1500]
    results = enqueue_many((tasks.echo, [text], {}) for text in texts)
    assert LargePayload.objects.count() == 3

    def stored():
        return [tasks.echo.get_result(result.id).args[0] for result in results]

    assert stored() == texts
    fail(*take(6))
    assert stored() == texts
    carry_out("retry")
    leases = take(6)
    assert [json.loads(lease.payload)["args"][0] for lease in leases] == texts
    succeed(*leases)
    assert stored() == texts


def test_lists_details_and_previews_see_it():
    [job_id] = failed(payload=OTHER)
    assert jobs.jobs(operator, where()).jobs[0].payload == OTHER[:120]
    assert job_details(operator, "default", job_id).job.payload == OTHER
    assert matching.find(where(), 1, 100).matches[0].size == len(OTHER)


@pytest.mark.parametrize(("old", "new"), [(LARGE, SMALL), (SMALL, OTHER), (LARGE, OTHER)], ids=len)
def test_an_edit_replaces_it_and_leaves_no_copy(old, new):
    carry_out("edit", failed(payload=old), arguments=new)
    assert json.loads(Job.objects.get().payload) == json.loads(new)
    assert LargePayload.objects.count() == (new != SMALL)


def test_it_goes_when_its_job_is_purged_pruned_or_deleted_with_its_namespace():
    create_namespace(admin, "other")
    [kept], purged = failed(payload=LARGE), failed(payload=LARGE)
    succeeded(payload=LARGE), failed(payload=LARGE, namespace="other")
    carry_out("purge", purged, typed_name="default")
    delete_namespace(admin, "other")
    backdate("deck_finished_job", 8 * 24 * 3600, "finished_at")
    backdate("deck_sweep", 3600, "ran_at")
    steps.run_all()
    assert [one.job_id for one in LargePayload.objects.all()] == [kept]
    assert FinishedJob.objects.get().payload == LARGE
