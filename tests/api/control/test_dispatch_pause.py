"""The activity-dispatch routes."""

import re

import pytest

from queues.controls import namespaces, pauses
from queues.models import AuditEntry, Job, Pause
from queues.sweep import steps
from tests.support import deck
from tests.support.api import queue_path

NEVER_PAUSED = {
    "state": "active",
    "paused": False,
    "reason": None,
    "paused_at": None,
    "paused_by": None,
    "resumed_at": None,
    "resumed_by": None,
}
AWKWARD_NAMES = ["a/b", "a.b", "a b", " a ", "50%", "%2F", "..", "очередь", "<b>", "a?b#c", "a\nb"]
ROUTE_LIKE_NAMES = ["x/limits", "x/activity-dispatch", "x/activity-dispatch/pause", "/", "x/"]


def test_a_queue_that_was_never_paused_has_seven_empty_keys(api):
    answer = api().dispatch("orders")
    assert answer["activity_dispatch"] == NEVER_PAUSED
    assert (answer["namespace"], answer["task_queue"]) == ("default", "orders")
    assert (answer["holds"], answer["drained"]) == ([], False)
    assert "outcome" not in answer


def test_pause_and_resume_are_idempotent_and_keep_the_last_record(api):
    first, second = api(name="first"), api(name="second")
    paused = first.pause(reason="  vendor outage\u200b ")
    record = paused["activity_dispatch"]
    assert paused["outcome"] == "paused"
    assert record.keys() == NEVER_PAUSED.keys()
    assert (record["state"], record["reason"]) == ("paused", "vendor outage")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", record["paused_at"])

    again = second.pause(reason="other")
    assert (again["outcome"], again["activity_dispatch"]) == ("already_paused", record)

    resumed = second.resume()
    ended = resumed["activity_dispatch"]
    assert (resumed["outcome"], ended["state"], ended["paused"]) == ("resumed", "active", False)
    assert (ended["paused_by"]["label"], ended["resumed_by"]["label"]) == ("first", "second")
    assert ended["resumed_at"] > ended["paused_at"] == record["paused_at"]

    again = first.resume()
    assert (again["outcome"], again["activity_dispatch"]) == ("not_paused", ended)
    assert first.read("/api/task-queues")["task_queues"][0]["activity_dispatch"] == ended
    renewed = first.pause()["activity_dispatch"]
    assert (renewed["reason"], renewed["resumed_at"], renewed["resumed_by"]) == (None, None, None)


def test_a_principal_named_in_the_body_is_ignored(api):
    forged = {"type": "auth:user", "id": "1", "label": "someone else"}
    answer = api(name="script").pause(paused_by=forged, principal=forged)
    assert answer["activity_dispatch"]["paused_by"]["label"] == "script"
    entry = AuditEntry.objects.get(action="pause")
    assert (entry.actor, entry.entrance) == ("script", "api")


def test_a_pause_neither_shows_in_nor_holds_another_namespace(api):
    namespaces.create_namespace(deck.admin, "eu")
    here, there = api(), api(namespace=" EU ")
    worker = api("worker")
    there.pause()
    here.start()
    worker.register()

    assert here.dispatch()["activity_dispatch"] == NEVER_PAUSED
    assert worker.poll()["task"]
    assert here.resume()["outcome"] == "not_paused"
    by_query = here.read(queue_path(tail="/activity-dispatch?namespace=eu"))
    assert by_query["activity_dispatch"]["paused"]
    assert there.read(queue_path(tail="?namespace=default"))["namespace"] == "eu"


def test_a_paused_queue_leases_nothing_and_counts_no_attempt(api):
    operator, worker = api(), api("worker")
    operator.pause("unused")
    started = operator.start("unused")
    worker.register(queue="unused")

    answer = worker.poll(queue="unused")
    assert (answer["task"], answer["poll_status"]) == (None, "empty")
    assert list(Job.objects.values_list("state", "attempt", "spent")) == [("waiting", 0, 0)]

    operator.resume("unused")
    task = worker.poll(queue="unused")["task"]
    assert (task["activity_id"], task["attempt_number"]) == (started["activity_id"], 1)


def test_enqueues_heartbeats_outcomes_and_cancels_go_on_while_paused(api):
    operator, worker = api(), api("worker")
    worker.register()
    for _ in range(2):
        operator.start(retry_policy={"max_attempts": 2, "backoff_seconds": [0]})
    first, second = worker.poll()["task"], worker.poll()["task"]
    assert operator.pause()["drained"] is False

    added = operator.start()
    assert worker.report(first, "heartbeat")["can_continue"]
    assert worker.report(first, "complete")["recorded"]
    assert worker.report(second, "fail", failure={"message": "no"})["recorded"]
    operator.send_to(f"/api/activities/{added['activity_id']}/cancel")
    assert operator.activity(added)["status"] == "cancelled"
    assert worker.poll()["task"] is None
    assert operator.dispatch()["drained"] is True

    operator.resume()
    assert worker.poll()["task"]["attempt_number"] == 2


def test_a_schedule_to_start_deadline_passes_while_paused_and_a_resume_does_not_revive_it(api):
    operator, worker = api(), api("worker")
    worker.register()
    operator.pause()
    started = operator.start(schedule_to_start_timeout_seconds=30)
    deck.backdate("deck_job", 31, "ready_at", "overdue_at")
    operator.resume()

    assert worker.poll()["task"] is None
    steps.run_all()
    ended = operator.activity(started)
    assert (ended["status"], ended["closed_reason"]) == ("failed", "schedule_to_start_timeout")


@pytest.mark.parametrize(
    ("queue", "body", "field", "message"),
    [
        (" ", {}, "task_queue", "The task queue field is required."),
        ("q" * 256, {}, "task_queue", "must not be greater than 255 characters."),
        ("a\0b", {}, "task_queue", "must not contain NUL"),
        ("q", {"reason": 5}, "reason", "The reason field must be a string."),
        ("q", {"reason": "r" * 1001}, "reason", "must not be greater than 1000 characters."),
        ("q", {"duration_seconds": 0}, "duration_seconds", "must be at least 1."),
        ("q", {"duration_seconds": 1.5}, "duration_seconds", "must be an integer."),
        ("q", {"duration_seconds": True}, "duration_seconds", "must be an integer."),
        ("q", {"key": ""}, "key", "A key is"),
        ("q", {"key": "window:1"}, "key", "belong to windows"),
    ],
)
def test_an_invalid_pause_is_422_and_records_nothing(api, queue, body, field, message):
    answer = api().pause(queue, 422, **body)
    assert answer["reason"] == "validation_failed"
    assert answer["errors"] == answer["validation_errors"] == {field: [answer["message"]]}
    assert message in answer["message"]
    assert not Pause.objects.exists()


def test_the_name_is_reported_first_and_the_longest_values_are_taken(api):
    operator = api()
    message = operator.pause(" ", 422, reason=5)["message"]
    assert message == "The task queue field is required. (and 1 more error)"
    assert operator.pause("я" * 255, reason="я" * 1000 + " ")["outcome"] == "paused"
    operator.pause("я" * 255, 422, reason=5)


def test_a_name_that_is_not_utf8_is_refused_and_not_taken_for_another(api):
    api().send_to("/api/task-queues/a%FFb/activity-dispatch/pause", 422)
    assert not Pause.objects.exists()


def test_names_are_exact_and_paused_queues_are_listed(api, site):
    operator = api(url=site.url)
    names = ["Orders", *AWKWARD_NAMES, *ROUTE_LIKE_NAMES]
    for name in names:
        assert operator.pause(name, reason=f"[{name}]")["task_queue"] == name
        described = operator.read(queue_path(name))
        assert (described["name"], described["activity_dispatch"]["reason"]) == (name, f"[{name}]")

    assert not operator.dispatch("orders")["activity_dispatch"]["paused"]
    listed = operator.read("/api/task-queues")["task_queues"]
    assert [queue["name"] for queue in listed] == sorted(names)
    assert all(queue["activity_dispatch"]["paused"] for queue in listed)


def test_a_slash_that_a_proxy_decoded_still_finds_the_queue(api):
    assert api().send_to("/api/task-queues/a/b/activity-dispatch/pause")["task_queue"] == "a/b"
    assert api().read("/api/task-queues/a/b")["activity_dispatch"]["paused"]
    assert not api().read(queue_path("never/used"))["known"]


def test_another_keys_pause_is_described_until_a_default_one_exists(api):
    operator = api()
    assert operator.pause(key="Deploy", reason="v2")["activity_dispatch"]["reason"] == "v2"
    assert operator.pause(reason="incident")["activity_dispatch"]["reason"] == "incident"

    answer = operator.resume()
    assert (answer["outcome"], answer["activity_dispatch"]["state"]) == ("resumed", "paused")
    assert [hold["key"] for hold in answer["holds"]] == ["deploy"]
    operator.resume(status=422, key=" ")
    assert operator.resume(key="deploy")["activity_dispatch"]["reason"] == "incident"


@pytest.mark.parametrize("swept", [False, True])
def test_a_timed_pause_reads_as_ended_by_deck_at_its_deadline(api, swept):
    operator = api()
    [hold] = operator.pause(duration_seconds="60")["holds"]
    assert hold["duration_seconds"] == 60
    assert operator.pause(duration_seconds=30)["outcome"] == "deadline_moved"
    deck.backdate("dw_task_queue_pauses", 100, "paused_at", "deadline")
    if swept:
        steps.run_all()

    record = operator.dispatch()["activity_dispatch"]
    assert (record["state"], record["resumed_by"]["type"]) == ("active", "system")
    assert record["resumed_at"] == f"{Pause.objects.get().deadline:%Y-%m-%dT%H:%M:%S.%fZ}"


def test_a_namespace_pause_holds_every_queue_and_its_resume_lifts_no_other(api):
    operator, path = api(), "/api/namespaces/default/activity-dispatch"
    pauses.pause(deck.colleague, deck.target("a"))
    assert operator.send_to(f"{path}/pause", reason="migration")["task_queue"] is None

    held = operator.dispatch("new")
    assert (held["activity_dispatch"]["reason"], held["holds"][0]["scope"]) == (
        "migration",
        "namespace",
    )
    assert operator.resume("new")["outcome"] == "not_paused"
    assert operator.read(path)["drained"]

    ended = operator.send_to(f"{path}/resume")["activity_dispatch"]
    assert (ended["state"], ended["reason"]) == ("active", "migration")
    assert [bool(operator.dispatch(name)["holds"]) for name in ("a", "new")] == [True, False]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"reason": 5}'])
def test_resume_needs_no_body(api, content):
    operator = api()
    operator.pause()
    options = {"content": content, "headers": {"Content-Type": "application/json"}}
    answer = operator.call("POST", queue_path(tail="/activity-dispatch/resume"), **options)
    assert answer["outcome"] == "resumed"


def test_cluster_info_advertises_the_pause_with_no_version_header(api):
    client = api("worker")
    del client.headers["X-Durable-Workflow-Control-Plane-Version"]
    capabilities = client.read("/api/cluster/info")["capabilities"]
    assert capabilities["task_queue_activity_dispatch_pause"] is True


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "payments/"),
        ("GET", "payments/activity-dispatch/"),
        ("GET", "payments/activity_dispatch"),
        ("POST", "payments/pause"),
        ("POST", "/activity-dispatch/pause"),
    ],
)
def test_a_mistyped_route_is_404_and_does_not_call_a_paused_queue_active(api, method, path):
    operator = api()
    operator.pause("payments")
    assert operator.call(method, f"/api/task-queues/{path}", status=404)["reason"] == "not_found"


def test_a_field_in_the_address_is_refused_and_not_read_as_the_default(api):
    operator = api()
    operator.pause()
    refusal = operator.send_to(queue_path(tail="/activity-dispatch/resume?key=deploy"), 422)
    assert list(refusal["errors"]) == ["key"]
    operator.send_to(queue_path("other", "/activity-dispatch/pause?duration_seconds=60"), 422)
    assert deck.state().holds and not deck.state("other").holds


def test_a_resume_takes_a_reason_and_sets_limits_before_anything_can_start(api):
    deck.add_jobs(5)
    (client := api()).pause()
    client.resume(status=422, limits={"max_worker": 2})
    several = {"task_queues": ["default"], "limits": {"max_workers": 2}}
    client.send_to("/api/activity-dispatch/resume", 422, **several)
    assert not deck.take(5)
    client.resume(reason="gently", limits={"max_workers": 2})
    assert len(deck.take(5)) == 2
    assert AuditEntry.objects.get(action="resume").reason == "gently"
