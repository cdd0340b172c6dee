"""The three routes, called as a gate in any language would."""

from functools import partial

import pytest

from queues.controls import pauses
from queues.controls.builds import drain_build
from queues.controls.limits import set_limits
from queues.controls.workers import forget_worker
from queues.errors import Invalid
from queues.models import Worker
from tests.support import wait_until
from tests.support.deck import backdate, operator, state, target
from tests.support.races import in_thread


@pytest.fixture
def call(client, make_token):
    token = make_token("worker")

    def call(route, body=None, method="post", token=token, **headers):
        headers = {"Authorization": f"Bearer {token}", **headers}
        return getattr(client, method)(
            f"/api/gates/{route}", body or {}, content_type="application/json", headers=headers
        )

    return call


def report(worker="one", sequence=1, engine="rq", queue="default", **status):
    return {
        "worker_id": worker,
        "engine": engine,
        "sequence": sequence,
        "queues": {queue: {"stopped_for": [], "running": 0, "backlog": None, **status}},
    }


def versions(response, queue="default"):
    return [hold["version"] for hold in response.json()["holds"][queue]]


def test_a_row_goes_from_pausing_to_paused_to_drained_as_gates_report(call):
    call("report", report("one", running=2))
    pauses.pause(operator, target())
    held = versions(call("report", report("two")))
    assert state().summary == "Pausing, 0 of 2 workers confirmed"
    call("report", report("two", 2, stopped_for=held))
    assert state().summary == "Pausing, 1 of 2 workers confirmed"
    call("report", report("one", 2, stopped_for=held, running=2))
    assert state().summary == "Paused, 2 running"
    call("report", report("one", 3, stopped_for=held))
    assert state().summary == "Paused, drained"

    call("one", method="delete")
    assert call("two", method="delete").json()["outcome"] == "deregistered"
    assert call("two", method="delete").json()["outcome"] == "not_registered"
    assert state().summary == "Pausing, no RQ gate connected"


def test_a_confirmation_of_one_pause_says_nothing_of_the_next(call):
    pauses.pause(operator, target())
    call("report", report(sequence=2, stopped_for=versions(call("report", report()))))
    pauses.resume(operator, target())
    pauses.pause(operator, target())
    assert not state().drained


def test_a_report_that_arrives_late_is_refused(call):
    call("report", report(sequence=5, running=1))
    assert call("report", report(sequence=4, running=0)).status_code == 409
    assert state().running == 1


def test_the_age_of_a_backlog_is_kept_and_may_be_left_out(call):
    call("report", report("new", backlog=5, measured_seconds_ago=2.5))
    call("report", report("old", backlog=5))
    ages = {gate.worker.name: gate.report.get("measured_seconds_ago") for gate in state().gates}
    assert ages == {"new": 2.5, "old": None}


def test_the_newest_measurement_is_shown_whichever_gate_reported_last(call):
    call("report", report("one", backlog=5, scheduled=1, measured_seconds_ago=0))
    call("report", report("two", backlog=9, scheduled=2, measured_seconds_ago=14))
    assert (state().waiting, state().gate_jobs.scheduled) == (5, 1)
    call("report", report("two", 2, backlog=4, measured_seconds_ago=0))
    assert state().waiting == 4


def test_a_backlog_with_no_age_is_as_old_as_its_report(call):
    call("report", report("new", backlog=5, measured_seconds_ago=0))
    call("report", report("old", backlog=9))
    assert state().waiting == 9


def test_a_gate_that_reuses_an_id_is_not_told_to_work_while_deck_does_not_count_it(call):
    call("report", report(sequence=9))
    call("one", method="delete")
    answer = call("report", report(sequence=1, running=1))
    assert (answer.status_code, answer.json()["reason"]) == (409, "stale_report")


def test_a_gate_cannot_take_over_or_end_an_http_workers_id(call, api):
    worker = api("worker")
    worker.register("one"), api().start()
    assert worker.poll("one")["task"]
    assert call("report", report("one")).status_code == 409
    assert call("one", method="delete").status_code == 409
    assert state().running == 1


def test_a_silent_gate_is_unconfirmed_until_it_answers_or_is_forgotten(call):
    pauses.pause(operator, target())
    held = versions(call("report", report("one")))
    for worker in ("one", "two"):
        call("report", report(worker, 2, stopped_for=held))
    backdate("deck_worker", 16, "last_seen_at")
    call("report", report("one", 3, stopped_for=held))
    assert [gate.worker.name for gate in state().unconfirmed] == ["two"]
    assert not state().drained

    forget_worker(operator, "default", "two")
    assert state().drained
    call("report", report("two", 3, running=1))
    assert not state().drained


def test_a_gate_is_told_that_a_pause_has_begun_after_the_clock_steps_back(call):
    pauses.pause(operator, target())
    backdate("dw_task_queue_pauses", -60, "paused_at")
    answer = call("watch", {"queues": ["default"]}).json()
    assert answer["holds"]["default"][0]["starts_at_ms"] <= answer["server_time_ms"]


def test_the_answer_has_every_kind_of_hold_with_its_times(call):
    timed = pauses.pause(operator, target(), seconds=60, key="deploy").pause
    pauses.pause(operator, target(None))
    set_limits(operator, target(), {"active": False})
    answer = call("watch", {"queues": ["default", "other"]}).json()

    assert [hold["key"] for hold in answer["holds"]["default"]] == ["deploy", "default", None]
    assert [hold["ends_at_ms"] for hold in answer["holds"]["other"]] == [None]
    first = answer["holds"]["default"][0]
    assert first["starts_at_ms"] <= answer["server_time_ms"]
    assert 0 <= first["ends_at_ms"] - timed.deadline.timestamp() * 1000 < 1


@pytest.mark.parametrize("queue", ["a/b", " padded ", "50%", "..", "очередь", "<b>", "Orders"])
def test_queue_names_are_exact(call, queue):
    pauses.pause(operator, target(queue))
    assert len(versions(call("report", report(queue=queue)), queue)) == 1
    assert len(state(queue).gates) == 1


@pytest.mark.parametrize("queue", ["default", None])
def test_the_pause_logs_name_kafkas_partitions(call, caplog, queue):
    call("report", report("one", engine="kafka", partitions={"assigned": ["orders:1"]}))
    call("report", report("two", engine="kafka", partitions={"assigned": ["orders:0"]}))
    call("report", report("gone", engine="kafka", partitions={"assigned": ["orders:2"]}))
    call("gone", method="delete")
    caplog.clear()
    with caplog.at_level("INFO", "queues.audit"):
        pauses.pause(operator, target(queue))
        pauses.resume(operator, target(queue))
    assert [(record.message, record.fields["partitions"]) for record in caplog.records] == [
        ("consume_pause_started", ["orders:0", "orders:1"]),
        ("consume_pause_ended", ["orders:0", "orders:1"]),
    ]


def test_limits_that_a_gate_cannot_enforce_are_refused(call):
    call("report", report(engine="celery"))
    with pytest.raises(Invalid, match="jobs are in Celery"):
        set_limits(operator, target(), {"max_attempts": 2})
    with pytest.raises(Invalid, match="cannot drain one build"):
        drain_build(operator, target(), "v1")


def test_a_server_that_cannot_hold_a_watch_says_when_to_ask_again(call):
    version = call("watch", {"queues": ["default"]}).json()["version"]
    response = call("watch", {"queues": ["default"], "version": version})
    assert (response.status_code, response.json()["retry_after_seconds"]) == (429, 1)


def test_a_waiting_watch_is_answered_by_a_pause(api, site):
    watch = partial(api("worker", url=site.url).send_to, "/api/gates/watch", queues=["default"])
    version = watch()["version"]
    assert watch(version=version, timeout_seconds=1)["version"] == version

    answer = in_thread(watch, version=version, timeout_seconds=60)
    wait_until(lambda: site.waiting)
    api().pause()
    assert len(answer.result(30)["holds"]["default"]) == 1


@pytest.mark.parametrize(
    ("route", "method"), [("report", "post"), ("watch", "post"), ("one", "delete")]
)
def test_only_a_worker_token_of_the_namespace_is_let_in(call, make_token, route, method):
    def status(**options):
        return call(route, report(), method, **options).status_code

    assert status(token="unknown") == 401
    assert {status(token=make_token(role)) for role in ("viewer", "operator", "admin")} == {403}
    assert status(token=make_token("worker", ["default"]), **{"X-Namespace": "other"}) == 403
    assert status(**{"X-Namespace": "missing"}) == 404
    assert not Worker.objects.exists()


@pytest.mark.parametrize(
    "body",
    [
        report(worker=""),
        report(worker="a\x00b"),
        report(engine="django"),
        report(sequence=10**30),
        report(queue=" "),
        report(queue="a\ud800"),
        report(queue="q" * 256),
        report(running=-1),
        report(backlog="many"),
        report(measured_seconds_ago=-1),
        report(measured_seconds_ago=10**30),
        report(stopped_for=["a\x00b"]),
        report(partitions={"stall": [3]}),
        report() | {"queues": {f"q{n}": report()["queues"]["default"] for n in range(1001)}},
    ],
    ids=lambda body: "",
)
def test_a_bad_report_is_refused_and_stores_nothing(call, body):
    assert call("report", body).status_code == 422
    assert not Worker.objects.exists()
