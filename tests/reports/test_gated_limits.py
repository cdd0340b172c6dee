"""No entrance shows a limit as in force on a gated queue until every worker has confirmed it."""

import re

import pytest

from queues.controls import pauses
from queues.controls.workers import forget_worker
from queues.dispatch import gates, workers
from tests.dispatch.shares.fleet import BOTH, limit
from tests.support.api import queue_path
from tests.support.deck import backdate, colleague, state, target

CUT_OFF = "a worker that is cut off from Deck stops starting its work"
OLD = "old does not enforce limits: upgrade its gate."


@pytest.fixture
def gate(api):
    """Reports over HTTP, confirming the limits in that worker's last answer."""
    client, sequences, heard = api("worker"), iter(range(100)), {}

    def gate(name, engine="celery", status=200, **fields):
        queue = {"stopped_for": [], "running": 1, "backlog": 600}
        if name != "old":
            fields.setdefault("enforces", BOTH)
            queue["limits"] = {"version": heard.get(name), **fields.pop("limits", {})}
        body = {"worker_id": name, "engine": engine, "sequence": next(sequences), **fields}
        answer = client.send_to("/api/gates/report", status, **body, queues={"default": queue})
        heard[name] = answer.get("limits", {}).get("default", {}).get("version")
        return answer

    return gate


def gauge(api, name):
    found = re.search(rf"^{name}{{.*}} (.+)$", api("viewer").get("/metrics").text, re.M)
    return found and float(found[1])


def test_a_cap_set_on_the_page_comes_into_force_as_the_workers_confirm(me, gate, deckctl, api):
    gate("one"), gate("two")
    form = me.open("queue", queue="default").follow("Change limits")
    assert "Deck cannot enforce max attempts in Celery." in form.text()
    review = form.press("Review changes", max_workers="5")
    assert CUT_OFF in review.text() and "2 jobs are running and 600 waiting" in review.text()
    assert "only once their gates confirm" in review.press("Change limits").text("body")

    gate("one"), gate("one")
    waiting = "Not in force: max workers. Waiting for two to confirm."
    assert me.open("queue", queue="default").text("#limit-progress") == waiting
    assert me.open().text("td.state") == "Limiting, 1 of 2 workers confirmed"
    assert waiting in deckctl("limits", "default").stdout
    assert waiting in deckctl("status", "default").stdout
    assert (gauge(api, "deck_limit_unconfirmed"), gauge(api, "deck_max_workers")) == (1, None)

    gate("two"), gate("two")
    assert me.open().text("[data-label=Running]") == "2 of 5"
    assert "In force: 2 of 2 workers confirmed." in deckctl("limits", "default").stdout
    assert (gauge(api, "deck_limit_unconfirmed"), gauge(api, "deck_max_workers")) == (0, 5)


def test_a_gate_from_before_limits_is_named_everywhere(me, gate, deckctl, api):
    gate("new")
    assert "limits" not in gate("old")
    assert OLD in me.open("limits", queue="default").text()
    limit(max_workers=5), gate("new"), gate("new")
    assert OLD in me.open().text() and OLD in me.open("queue", queue="default").text("#troubles")
    assert OLD in deckctl("status").stdout and OLD in deckctl("limits", "default").stdout
    answer = api("viewer").get(queue_path("default")).json()
    assert answer["limit_progress"]["not_enforcing"] == ["old"] and not answer["offers_limits"]
    assert [each["enforces"] for each in answer["gates"]] == [list(BOTH), []]
    assert gauge(api, "deck_gates_not_enforcing_limits") == 1


def test_a_confirmation_outlasts_silence_but_not_the_last_gate(gate):
    limit(max_workers=5), gate("one"), gate("one")
    backdate("deck_worker", 60, "last_seen_at")
    assert state().limit_progress.in_force
    workers.deregister("default", "one")
    assert "Not in force: max workers. No Celery gate is" in state().limit_progress.message


def test_a_kafka_queue_is_resumed_gently_with_a_rate_alone(me, gate):
    gate("one", "kafka", enforces=["rate_limit"])
    pauses.pause(colleague, target())
    dialog = me.open("resume", queue="default")
    assert "Max workers" not in dialog.text() and CUT_OFF in dialog.text()
    typed = {"rate_limit": "1", "rate_period_seconds": "1"}
    estimate = me.open("estimate", queue="default", **typed).html.get_text()
    assert "At that rate they will take at least 10m" in estimate
    dialog.press("Resume queue", **typed)
    given = gate("one", "kafka", enforces=["rate_limit"], limits={"starts_wanted": 5})["limits"]
    assert (given["default"]["share"], given["default"]["starts"]["count"]) == (None, 1)


def test_a_watch_tells_a_gate_to_report_when_its_limits_change(gate, api):
    body = {"queues": ["default"], "version": gate("one")["version"], "worker_id": "one"}
    api("worker").send_to("/api/gates/watch", 429, **body)
    limit(max_workers=5)
    assert api("worker").send_to("/api/gates/watch", 200, **body)["report_now"]
    gate("one")
    api("worker").send_to("/api/gates/watch", 429, **body)


@pytest.mark.parametrize("field", ["share", "share_wanted", "starts_wanted", "last_start_us"])
def test_extreme_numbers_in_a_report_are_served_or_refused_by_name(gate, field):
    limit(max_workers=5, rate_limit=1, rate_period_seconds=3600)
    gate("one", limits={"starts_wanted": 1})
    gate("one", limits={field: 2**53}), gate("two", limits={field: 2**53})
    assert field in str(gate("one", status=422, limits={field: -1}))


def resume_gently():
    pauses.resume(colleague, target(), limits={"max_workers": 1})


def test_no_answer_lifts_a_pause_without_the_limit_that_came_with_the_resume(gate, monkeypatch):
    gate("one"), pauses.pause(colleague, target())
    instructions = gates.instructions
    monkeypatch.setattr(gates, "instructions", lambda *args: resume_gently() or instructions(*args))
    answer = gate("one")
    assert answer["holds"] == {"default": []} and answer["limits"]["default"]["share"] == 0


def test_a_watch_leaves_a_resume_to_the_report_that_carries_its_limit(gate, api):
    pauses.pause(colleague, target())
    body = {"queues": ["default"], "version": gate("one")["version"], "worker_id": "one"}
    resume_gently(), gate("one")  # This answer may not have arrived.
    assert api("worker").send_to("/api/gates/watch", 200, **body)["report_now"]


def test_the_page_says_what_is_kept_for_a_worker_that_was_killed_and_forgotten(me, gate):
    limit(max_workers=1), gate("killed"), gate("killed")
    backdate("deck_worker", 60, "last_seen_at"), backdate("deck_share", 60, "seen_at")
    forget_worker(colleague, "default", "killed"), gate("new"), gate("new")
    said = me.open("queue", queue="default").text("#limit-progress")
    assert "1 slot of the cap is kept for killed until the zombie timeout" in said
