"""Jobs and workers over HTTP, one request at a time."""

import pytest
from durable_workflow import serializer

from queues.api.worker import payloads
from queues.dispatch import workers
from queues.models import Engine, FinishedJob, Job, Worker
from queues.sweep import steps
from tests.support import deck

ENVELOPE = {"codec": "avro", "blob": "wwHioz3/VYAiNwwEBAIKAmEA"}  # [1, "a"]
RETRY = {"max_attempts": 3, "backoff_seconds": [0]}


@pytest.fixture
def operator(api):
    return api()


@pytest.fixture
def worker(api):
    worker = api("worker")
    worker.register()
    return worker


def lapse_leases():
    steps.run_all()
    deck.backdate("deck_job", 3600, "lease_expires_at")
    steps.run_all()


@pytest.mark.parametrize(
    ("payload", "codec"),
    [(ENVELOPE, "avro"), ({"z": " \0 ", "a": ["", "\ud800", 2**70, 0.1]}, "json"), (None, "json")],
)
def test_payloads_and_results_pass_through_untouched(operator, worker, payload, codec):
    started = operator.start(input=payload)
    task = worker.poll()["task"]
    assert (repr(task["arguments"]), task["payload_codec"]) == (repr(payload), codec)
    assert worker.report(task, "complete", result=payload)["outcome"] == "completed"
    ended = operator.activity(started)
    assert (ended["status"], repr(ended["result"])) == ("completed", repr(payload))


def test_plain_json_is_wrapped_so_that_the_sdk_reads_it():
    assert payloads.enveloped([1, "a"]) == ENVELOPE
    value = [None, True, -(2**63), 1.5, "я", {"a": [{}], "b": 0}]
    assert repr(serializer.decode_envelope(payloads.enveloped(value))) == repr(value)
    for unfit in (2**64, "\ud800"):
        assert payloads.enveloped(unfit) == unfit


def test_each_engine_takes_only_its_own_jobs_and_registered_types(operator, api):
    worker = api("worker")
    worker.register(supported_activity_types=["resize"])
    [django_job] = deck.add_jobs()
    operator.start(activity_type="other")
    operator.start(activity_type="resize")

    assert worker.poll()["task"]["activity_type"] == "resize"
    assert worker.poll()["task"] is None
    assert [lease.id for lease in deck.take(5)] == [django_job]
    stolen = {
        "task_id": django_job,
        "activity_attempt_id": f"{django_job}-1",
        "lease_owner": "worker",
    }
    assert worker.report(stolen, "complete", 404)["reason"] == "task_not_found"


def test_a_repeated_poll_request_id_gets_the_lease_it_won(operator, worker):
    operator.start(), operator.start()
    first = worker.poll(poll_request_id="one")["task"]
    operator.pause()
    assert worker.poll(poll_request_id="one")["task"] == first
    assert Job.objects.filter(state="running").count() == 1


def test_deregistering_gives_back_uncharged_only_untouched_leases(operator, worker):
    worker.register(renews_before_running=True)
    operator.start(), operator.start()
    touched, untouched = worker.poll()["task"], worker.poll()["task"]
    assert worker.report(touched, "renew-lease")["lease_renewed"]
    assert worker.call("DELETE", "/api/worker/registrations/w")["outcome"] == "deregistered"

    assert worker.poll(status=412)["reason"] == "worker_not_registered"
    worker.register("next")
    again = worker.poll("next")["task"]
    assert (again["task_id"], again["attempt_number"]) == (untouched["task_id"], 1)
    assert worker.report(untouched, "complete", 409)["reason"] == "stale_attempt"
    assert worker.report(touched, "complete")["recorded"]
    assert worker.call("DELETE", "/api/worker/registrations/w", status=404)


def test_a_poll_is_refused_with_its_cause(operator, worker):
    assert worker.poll("stranger", status=412)["worker_id"] == "stranger"
    assert worker.poll(queue="other", status=409)["reason"] == "task_queue_mismatch"
    assert worker.poll(build_id="v2", status=409)["reason"] == "build_id_mismatch"
    operator.send_to("/api/task-queues/default/build-ids/drain", build_id=None)
    refusal = worker.poll(status=409)
    assert (refusal["reason"], refusal["poll_status"]) == ("worker_draining", "draining")
    assert refusal["error"] and refusal["protocol_version"] == "1.20"


def test_without_the_wrapper_an_empty_long_poll_is_429(operator, worker):
    refusal = worker.poll(wait=30, status=429)
    assert refusal["reason"] == refusal["poll_status"] == "long_poll_capacity_exhausted"
    assert (refusal["task"], refusal["retry_after_seconds"]) == (None, 1)
    operator.start()
    assert worker.poll(wait=30)["task"]


def test_an_http_worker_cannot_take_over_or_end_another_engines_id(worker):
    workers.register("default", "django-1", Engine.DJANGO, ["default"], silent_after_seconds=30)
    assert worker.register("django-1", status=409)["reason"] == "worker_id_taken"
    worker.call("DELETE", "/api/worker/registrations/django-1", status=404)
    worker.send_to("/api/worker/heartbeat", 404, worker_id="django-1")
    assert workers.present("default", "django-1").engine == "django"


def test_polls_and_heartbeats_keep_a_worker_live(worker):
    for sign_of_life in (
        worker.poll,
        lambda: worker.send_to("/api/worker/heartbeat", worker_id="w"),
    ):
        deck.backdate("deck_worker", 1000, "last_seen_at")
        assert not deck.state().live_workers
        sign_of_life()
        assert deck.state().live_workers == [Worker.objects.get()]


def test_a_report_is_refused_with_its_cause(operator, worker):
    operator.start()
    task = worker.poll()["task"]
    for change, status, reason in [
        ({"task_id": "999999999"}, 404, "task_not_found"),
        ({"activity_attempt_id": f"{task['task_id']}-2"}, 404, "attempt_not_found"),
        ({"activity_attempt_id": "0-1"}, 409, "task_mismatch"),
        ({"lease_owner": "other"}, 409, "lease_owner_mismatch"),
    ]:
        for action in ("heartbeat", "renew-lease", "complete"):
            assert worker.report(task | change, action, status)["reason"] == reason

    worker.report(task, "complete", result=1)
    repeat = worker.report(task, "complete", 409, result=2)
    assert (repeat["reason"], repeat["recorded"]) == ("stale_attempt", False)
    assert worker.report(task, "heartbeat")["can_continue"] is False
    assert FinishedJob.objects.get().result == "1"


def test_a_worker_of_another_namespace_cannot_see_the_job(api, operator, worker):
    api("admin").send_to("/api/namespaces", 201, name="eu")
    started = operator.start()
    task = worker.poll()["task"]
    api("worker", ["eu"], "eu").report(task, "complete", 404)
    api("operator", ["eu"], "eu").read(f"/api/activities/{started['activity_id']}", status=404)


def test_a_zombies_result_is_refused_after_another_attempt_began(operator, worker):
    started = operator.start(retry_policy=RETRY)
    lost = worker.poll()["task"]
    lapse_leases()
    fresh = worker.poll()["task"]

    assert worker.report(lost, "complete", 409)["reason"] == "stale_attempt"
    assert operator.activity(started)["failure"]["type"] == "zombie"
    worker.report(fresh, "complete", result="second")
    ended = operator.activity(started)
    assert (ended["result"], ended["attempt_count"], ended["failure"]) == ("second", 2, None)


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        ({"message": ""}, "running"),
        ({"message": "a\0\ud800" * 5000, "type": None, "stack_trace": ["x"]}, "running"),
        ({"message": "no", "non_retryable": True}, "failed"),
        ({"message": "no", "type": "Declined"}, "failed"),
        ({"message": "no", "type": "Other", "class": "Declined"}, "failed"),
    ],
)
def test_any_failure_is_recorded_and_retried_unless_final(operator, worker, failure, status):
    started = operator.start(retry_policy=RETRY | {"non_retryable_error_types": ["Declined"]})
    assert worker.report(worker.poll()["task"], "fail", failure=failure)["recorded"]
    assert operator.activity(started)["status"] == status


def test_a_cancel_reaches_a_running_job_which_keeps_its_slot_until_it_reports(operator, worker):
    started = operator.start()
    task = worker.poll()["task"]
    cancel = f"/api/workflows/{started['activity_id']}/cancel"
    assert operator.send_to(cancel, reason="wrong file")["outcome"] == "asked_to_stop"

    beat = worker.report(task, "heartbeat")
    assert (beat["cancel_requested"], beat["can_continue"]) == (True, False)
    assert operator.activity(started)["status"] == "cancelled"
    assert deck.state().running == 1
    refusal = worker.report(task, "complete", 409, result="late")
    assert (refusal["reason"], refusal["outcome"]) == ("run_cancelled", "ignored")
    ended = operator.activity(started)
    assert (ended["activity_status"], ended["result"]) == ("cancelled", None)
    assert operator.send_to(cancel)["outcome"] == "cancelled"


def test_a_result_stands_if_no_answer_told_the_worker_of_the_cancel(operator, worker):
    started = operator.start()
    task = worker.poll()["task"]
    assert worker.report(task, "heartbeat")["can_continue"]
    operator.send_to(f"/api/workflows/{started['activity_id']}/cancel")
    assert operator.activity(started)["status"] == "running"
    assert worker.report(task, "complete", result="done")["recorded"]
    ended = operator.activity(started)
    assert ended["activity_status"] == "completed"
    assert ended["result"] is not None


def test_only_a_heartbeat_restarts_the_heartbeat_deadline(operator, worker):
    started = operator.start(heartbeat_timeout_seconds=100)
    task = worker.poll()["task"]
    deck.backdate("deck_job", 60, "overdue_at")
    worker.report(task, "heartbeat")
    deck.backdate("deck_job", 60, "overdue_at")
    assert worker.report(task, "renew-lease")["can_continue"]
    deck.backdate("deck_job", 60, "overdue_at")

    assert worker.report(task, "renew-lease")["reason"] == "heartbeat_timeout"
    worker.report(task, "complete", 409)
    assert operator.activity(started)["status"] == "failed"


def test_an_activity_id_is_used_once(operator, worker):
    operator.start(activity_id="order:1")
    assert operator.start(status=409, activity_id="order:1")["reason"] == "instance_already_started"
    worker.report(worker.poll()["task"], "complete")
    operator.start(status=409, activity_id="order:1")
    assert operator.send_to("/api/activities/order:1/cancel", 409)["reason"] == "run_not_active"
    assert "activity_id" in operator.start(status=422, activity_id="a/b")["errors"]


def test_activities_are_listed_newest_first_by_page_and_status(operator, worker):
    deck.add_jobs()
    for number in range(5):
        operator.start(activity_id=f"a{number}")
    worker.report(worker.poll()["task"], "complete")
    worker.report(worker.poll()["task"], "fail", failure={})

    def listed(query):
        page = operator.read(f"/api/activities?{query}")
        return [one["activity_id"] for one in page["activities"]], page["next_page_token"]

    first, token = listed("page_size=3")
    assert first == ["a4", "a3", "a2"]
    assert listed(f"page_size=2&next_page_token={token}") == (["a1", "a0"], None)
    assert listed("status=running")[0] == first
    assert (listed("status=completed")[0], listed("status=failed")[0]) == (["a0"], ["a1"])


@pytest.mark.parametrize(
    "path", ["workflows", "workflows/x/signal/y", "worker/workflow-tasks/poll"]
)
def test_workflow_routes_say_that_they_are_not_supported(operator, path):
    assert operator.send_to(f"/api/{path}", 400)["reason"] == "not_supported"


def test_blank_filters_on_the_activity_list_count_as_absent(operator):
    operator.start()
    page = operator.read("/api/activities?status=&page_size=&next_page_token=")
    assert page["activity_count"] == 1


def test_a_group_runs_no_more_jobs_than_its_limit(operator, worker):
    first, second = (operator.start(group=name, group_limit=1) for name in ("shop:7", " shop:7 "))
    assert (second["group"], second["group_limit"]) == ("shop:7", 1)
    task = worker.poll()["task"]
    assert (task["activity_id"], worker.poll()["task"]) == (first["activity_id"], None)
    worker.report(task, "complete")
    assert worker.poll()["task"]["activity_id"] == second["activity_id"]
    assert operator.activity(first)["group"] == "shop:7"


@pytest.mark.parametrize("body", [{"group_limit": 1}, {"group": "g", "group_limit": 0}])
def test_a_group_limit_needs_a_group_and_is_no_pause(operator, body):
    assert "group_limit" in operator.start(status=422, **body)["errors"]
    assert not Job.objects.exists()
