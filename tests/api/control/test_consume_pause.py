"""The three /api/v1/debug/ routes."""

import pytest

from queues.models import Pause
from queues.sweep import steps
from tests.support import deck

PAUSE, RESUME = "/api/v1/debug/consume-pause", "/api/v1/debug/consume-resume"
IDLE = {
    "enabled": True,
    "durations_seconds": [15, 60, 300, 900],
    "active": False,
    "resume_at_ms": None,
    "requested_seconds": None,
}


@pytest.fixture
def operator(api, settings):
    settings.DECK_CONSUME_PAUSE_ENABLED = True
    api("worker").register()
    operator = api()
    del operator.headers["X-Durable-Workflow-Control-Plane-Version"]
    return operator


def test_until_enabled_the_posts_name_the_setting_and_the_get_says_so(api):
    operator = api()
    assert operator.read(PAUSE) == IDLE | {"enabled": False}
    for path in (PAUSE, RESUME):
        assert (
            "DECK_CONSUME_PAUSE_ENABLED" in operator.send_to(path, 403, duration_seconds=5)["error"]
        )
    assert not Pause.objects.exists()


def test_a_pause_holds_the_namespace_moves_its_deadline_and_resumes(operator):
    operator.send_to(PAUSE, duration_seconds=3600)
    answer = operator.send_to(PAUSE, duration_seconds="60")
    [hold] = deck.state("any").holds
    deadline = int(hold.deadline.timestamp() * 1000)
    assert answer == IDLE | {"active": True, "requested_seconds": 60, "resume_at_ms": deadline}
    assert operator.read(PAUSE) == answer
    assert operator.send_to(RESUME) == operator.send_to(RESUME) == IDLE


def test_they_neither_show_nor_lift_any_other_pause(api, operator):
    api().pause(reason="incident")
    assert operator.read(f"{PAUSE}?queue=default") == IDLE
    operator.send_to(f"{PAUSE}?queue=default", duration_seconds=15)
    assert operator.read(PAUSE) == IDLE
    assert not deck.state("other").holds
    operator.send_to(f"{RESUME}?queue=default")
    assert [(hold.reason, hold.deadline) for hold in deck.state().holds] == [("incident", None)]


def test_a_blank_queue_does_not_mean_every_queue(operator):
    operator.send_to(f"{PAUSE}?queue=", 422, duration_seconds=15)
    assert not Pause.objects.exists()


def test_both_posts_are_503_while_no_live_worker_serves_the_target(operator):
    assert operator.send_to(f"{PAUSE}?queue=other", 503, duration_seconds=5)["detail"]
    deck.backdate("deck_worker", 1000, "last_seen_at")
    operator.send_to(PAUSE, 503, duration_seconds=5)
    operator.send_to(RESUME, 503)
    assert operator.read(PAUSE) == IDLE


@pytest.mark.parametrize(
    ("seconds", "kind"),
    [
        (0, "greater_than_equal"),
        (3601, "less_than_equal"),
        (1.5, "int_from_float"),
        (None, "int_type"),
    ],
)
def test_a_bad_duration_is_422_even_when_disabled(api, seconds, kind):
    [problem] = api().send_to(PAUSE, 422, duration_seconds=seconds)["detail"]
    assert (problem["type"], problem["input"]) == (kind, seconds)
    assert problem["loc"] == ["body", "duration_seconds"]


def test_broken_json_is_422_before_the_token_is_checked(api):
    options = {"content": b"{", "headers": {"Content-Type": "application/json"}}
    assert (
        api(None).call("POST", PAUSE, status=422, **options)["detail"][0]["type"] == "json_invalid"
    )
    assert api(None).read(PAUSE, status=401)["detail"]


def test_a_pause_logs_its_start_deadline_and_end_and_no_secret(operator, caplog, api):
    operator.send_to(PAUSE, duration_seconds=15)
    api().start(input="a private payload")
    deck.backdate("dw_task_queue_pauses", 20, "paused_at", "deadline")
    assert operator.read(PAUSE) == IDLE
    steps.run_all()

    events = [record for record in caplog.records if record.msg.startswith("consume_pause")]
    assert [record.msg for record in events] == [
        "consume_pause_started",
        "consume_pause_deadline_reached",
        "consume_pause_ended",
    ]
    assert events[0].fields["duration_seconds"] == 15 and events[0].fields["deadline"]
    logged = repr([vars(record) for record in caplog.records])
    assert operator.token not in logged and "private payload" not in logged


def test_a_queue_named_in_the_wrong_place_does_not_mean_every_queue(operator):
    assert "?queue=" in operator.send_to(PAUSE, 422, duration_seconds=60, queue="default")["detail"]
    operator.send_to(f"{PAUSE}?task_queue=default", 422, duration_seconds=60)
    operator.send_to(RESUME, 422, task_queue="default")
    assert not Pause.objects.exists()
