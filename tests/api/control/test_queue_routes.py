"""Queue descriptions, limits, builds and namespaces."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from queues.dispatch import gates
from queues.models import Engine, Pause
from tests.support import deck

BUILDS = "/api/task-queues/default/build-ids"
LIMITS = ("max_workers", "zombie_timeout_seconds", "max_attempts", "rate_limit", "active")


def test_a_description_counts_jobs_and_names_workers_and_leases(api):
    operator, worker = api(), api("worker")
    worker.register(build_id="v1", runtime="go", max_concurrent_activity_tasks=1)
    operator.start(), operator.start(), operator.start()
    task = worker.poll()["task"]

    queue = api("viewer").read("/api/task-queues/default")
    admission = queue["admission"]["activity_tasks"]
    assert (admission["status"], admission["ready_count"], admission["leased_count"]) == (
        "saturated",
        2,
        1,
    )
    assert [(one["worker_id"], one["runtime"]) for one in queue["pollers"]] == [("w", "go")]
    assert [one["activity_attempt_id"] for one in queue["current_leases"]] == [
        task["activity_attempt_id"]
    ]
    assert queue["known"] and not operator.read("/api/task-queues/typo")["known"]


def test_a_gated_queue_is_drained_only_once_its_gates_confirm(api):
    operator = api()

    def report(sequence, running, confirm):
        stopped_for = [hold.version for hold in deck.state().holds if confirm]
        queue = {"stopped_for": stopped_for, "running": running, "backlog": 7}
        gates.report("default", "celery-1", Engine.CELERY, sequence, {"default": queue})
        answer = operator.read("/api/task-queues/default")
        assert answer["drained"] == operator.dispatch()["drained"]
        return answer["drained"], answer["summary"]

    report(1, 0, confirm=False)
    assert operator.pause()["drained"] is False
    assert report(2, 0, confirm=False) == (False, "Pausing, 0 of 1 worker confirmed")
    assert report(3, 2, confirm=True) == (False, "Paused, 2 running")
    assert report(4, 0, confirm=True) == (True, "Paused, drained")
    assert "could not enforce" in operator.limit(status=422, max_attempts=2)["message"]


def test_the_queue_list_makes_the_same_queries_for_any_number_of_queues(api):
    operator = api()

    def queries():
        with CaptureQueriesContext(connection) as captured:
            operator.read("/api/task-queues")
            return len(captured)

    operator.pause("a")
    few = queries()
    for name in "bcd":
        operator.pause(name), operator.resume(name)
    assert queries() == few > 0


def test_limits_change_only_where_named_and_null_clears_them(api):
    operator = api()
    given = {"max_workers": 2, "zombie_timeout_seconds": 30, "max_attempts": 3, "rate_limit": 10}
    assert operator.limit(**given, rate_period_seconds=60)["outcome"] == "changed"
    assert operator.limit(max_workers="2")["outcome"] == "unchanged"
    operator.limit(max_workers=None, rate_limit=None)

    stored = operator.read("/api/task-queues/default/limits")
    assert [stored[name] for name in LIMITS] == [None, 30, 3, None, True]
    assert stored["rate_period_seconds"] is None


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ({"max_workers": 0}, "use Pause"),
        ({"max_workers": True}, "must be an integer"),
        ({"rate_limit": 5}, "per second, minute or hour"),
        ({"active": "no", "max_workers": 3}, "true or false"),
    ],
)
def test_a_bad_limit_is_refused_with_its_cause(api, body, says):
    assert says in api().limit(status=422, **body)["message"]
    assert not deck.state().has_row


def test_the_inactive_flag_is_a_hold_that_resume_does_not_lift(api):
    operator, worker = api(), api("worker")
    worker.register()
    operator.start()
    operator.limit(active=False, reason="retired")

    [hold] = operator.resume()["holds"]
    assert (hold["kind"], hold["reason"]) == ("inactive", "retired")
    assert worker.poll()["task"] is None
    assert operator.limit(active=None)["holds"] == []
    assert worker.poll()["task"]


def test_a_build_drain_refuses_only_that_build_and_is_not_a_pause(api):
    operator, worker = api(), api("worker")
    worker.register("old", build_id="v1"), worker.register("new", build_id="v2")
    operator.start(), operator.start()
    assert "build_id" in operator.send_to(f"{BUILDS}/drain", 422)["errors"]
    drained = operator.send_to(f"{BUILDS}/drain", build_id="v1")
    assert operator.send_to(f"{BUILDS}/drain", build_id="v1") == drained

    worker.poll("old", status=409)
    assert worker.poll("new")["task"]
    assert not operator.dispatch()["activity_dispatch"]["paused"]
    worker.call("DELETE", "/api/worker/registrations/old")
    assert [
        (one["build_id"], one["rollout_status"], one["total_worker_count"])
        for one in operator.read(BUILDS)["build_ids"]
    ] == [("v1", "draining", 0), ("v2", "active", 1)]

    assert operator.send_to(f"{BUILDS}/resume", build_id="v1")["drained_at"] is None
    worker.register("old", build_id="v1")
    assert worker.poll("old")["task"]


def test_namespaces_are_created_once_and_updated_field_by_field(api):
    admin = api("admin")
    assert admin.send_to("/api/namespaces", 201, name=" EU ", description="Europe")["name"] == "eu"
    assert admin.send_to("/api/namespaces", 409, name="eu")["reason"] == "namespace_already_exists"
    assert "name" in admin.send_to("/api/namespaces", 422, name="a b")["errors"]
    admin.call("PUT", "/api/namespaces/eu", {"retention_days": 30})
    stored = admin.read("/api/namespaces/EU")
    assert (stored["description"], stored["retention_days"]) == ("Europe", 30)
    assert admin.call("PUT", "/api/namespaces/eu", {"description": None})["description"] is None


def test_deleting_a_namespace_waits_for_its_jobs_and_removes_its_pauses(api):
    admin = api("admin", namespace="eu")
    admin.send_to("/api/namespaces", 201, name="eu")
    admin.pause()
    admin.start(activity_id="a")
    assert "unfinished" in admin.call("DELETE", "/api/namespaces/eu", status=409)["message"]

    admin.send_to("/api/activities/a/cancel")
    admin.call("DELETE", "/api/namespaces/eu")
    assert not Pause.objects.exists()
    assert admin.pause(status=404)["reason"] == "namespace_not_found"
