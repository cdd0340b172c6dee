"""Each entrance says the same of a queue, and none says more than Deck knows."""

import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from queues.controls import builds, limits, pauses
from queues.controls.workers import forget_engine
from queues.dispatch import workers
from queues.models import Engine, Queue, Worker
from queues.sweep import steps
from tests.support.api import queue_path
from tests.support.deck import add_jobs, backdate, colleague, fail, state, take, target
from tests.support.visitor import Visitor, add_worker, report_gate

FAULT = "AttributeError: no <b>secret</b> here"


def kill_workers():
    backdate("deck_worker", 3600, "last_seen_at")


@pytest.fixture
def metrics(api):
    """The gauges of the only queue, and the titles of the manual's alerts that they fire."""
    viewer = api("viewer")
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    alerts = re.findall(r"^\| (.+) \| `(.+)` \|$", manual.partition("Worth an alert")[2], re.M)

    def holds(comparison, gauges):
        name, sign, bound = re.search(r"(deck_\w+).* (>|==) (\d+)", comparison).groups()
        if name not in gauges:
            return False
        return gauges[name] > int(bound) if sign == ">" else gauges[name] == int(bound)

    def metrics():
        families = text_string_to_metric_families(viewer.get("/metrics").text)
        gauges = {sample.name: sample.value for one in families for sample in one.samples}
        fired = [t for t, rule in alerts if all(holds(c, gauges) for c in rule.split(" and "))]
        return gauges, fired

    return metrics


@pytest.fixture
def gate(api):
    """Reports over HTTP for one Celery worker, which has stopped for every hold."""
    client, sequence = api("worker"), iter(range(100))

    def gate(status=200, **fields):
        stopped = [hold.version for hold in state("orders").holds]
        queues = {"orders": {"stopped_for": stopped, "running": 0, "backlog": 5}}
        body = {"worker_id": "w1", "engine": "celery", "sequence": next(sequence), "queues": queues}
        return client.send_to("/api/gates/report", status, **body, **fields)

    return gate


@pytest.mark.parametrize("end", [kill_workers, lambda: workers.deregister("default", "w1")])
def test_a_gated_queue_that_loses_its_last_worker_has_an_unknown_backlog(
    end, me, api, deckctl, metrics
):
    report_gate("w1", "orders", backlog=50, running=2)
    assert metrics()[1] == []
    end()

    seen = me.open()
    assert seen.text("h1") == "orders has no live worker"
    assert seen.text("[data-label=Waiting]").startswith("unknown was 50")
    assert seen.text("[data-label=Running]") == "unknown"
    assert "0 waiting" not in seen.text("#verdict")
    assert "Waitingunknown was 50" in me.open("queue", queue="orders").text("#numbers")
    for step in ("pause", "deactivate"):
        said = me.open(step, queue="orders").text()
        assert "An unknown number of running jobs" in said and "Nothing is running" not in said

    answer = api().read(queue_path("orders"))
    assert (answer["waiting"]["count"], answer["running"]["count"]) == (None, None)
    assert answer["waiting"]["last_reported"]["jobs"] == 50
    assert answer["stats"]["approximate_backlog_count"] == 50
    admission = answer["admission"]["activity_tasks"]
    assert (admission["ready_count"], admission["leased_count"]) == (None, None)
    assert answer["stats"]["activity_tasks"]["ready_count"] is None
    assert re.search(r"orders +No live worker +unknown +unknown +unknown", deckctl("status").stdout)

    gauges, fired = metrics()
    assert "deck_jobs_waiting" not in gauges and gauges["deck_jobs_waiting_unknown"] == 1
    assert fired == ["Nobody to do the work"]


def leave(name, hours_ago, **report):
    report_gate(name, "orders", **report), workers.deregister("default", name)
    backdate("deck_worker", hours_ago * 3600, "last_seen_at", "gone_at")
    steps.run_all()


@pytest.mark.parametrize("hours_ago", [0, 2])
@pytest.mark.parametrize(("backlog", "red"), [(0, False), (50, True), (None, True)])
def test_workers_that_all_left_are_red_unless_nothing_waited(me, metrics, backlog, red, hours_ago):
    leave("w1", hours_ago, backlog=backlog)
    seen = me.open()
    assert seen.text("h1") == f"orders has {'no live worker' if red else 'no worker running'}"
    assert bool(seen.html.select("h1 .danger-text, .badge.danger")) == red
    assert seen.text("[data-label=Waiting]").startswith("unknown")
    assert "Active" not in seen.text("td.state")
    assert bool(me.open("queue", queue="orders").html.select("#troubles.error")) == red
    assert metrics()[1] == ["Nobody to do the work"]


def test_a_killed_worker_is_red_though_nothing_waited(me):
    report_gate("w1", "orders"), kill_workers()
    assert me.open().text("h1 .danger-text") == "orders has no live worker"


def test_a_gate_that_left_is_kept_only_while_its_report_is_a_queues_last():
    leave("first", 2), leave("second", 2)
    assert Worker.objects.get().name == "second"
    forget_engine(colleague, target("orders"), Engine.CELERY)
    steps.run_all()
    assert not Worker.objects.exists()


def test_a_queue_whose_only_engine_was_forgotten_is_not_called_unused(me, api):
    leave("w1", 0)
    forget_engine(colleague, target("orders"), Engine.CELERY)
    assert "has used the name" not in me.open("queue", queue="orders").text()
    assert api().read(queue_path("orders"))["unknown_name"] is None
    assert "Did you mean orders?" in me.open("queue", queue="Orders").text()


def test_a_gate_that_cannot_measure_leaves_the_backlog_to_one_that_can(me):
    add_worker(), add_jobs(3)
    report_gate("blind", "default", backlog=None)
    assert me.open().text("[data-label=Waiting]") == "at least 3"
    report_gate("sighted", "default", backlog=7), report_gate("blind", "default", backlog=None)
    assert me.open().text("[data-label=Waiting]") == "10"


def test_lag_is_known_only_while_each_partition_is_measured_and_counts_each_once():
    def consumer(name, backlog, *assigned):
        report_gate(name, "t", Engine.KAFKA, backlog=backlog, partitions={"assigned": assigned})

    consumer("a", 0)
    assert str(state("t").waiting) == "unknown"
    consumer("a", 4, "t:0"), kill_workers(), consumer("b", 6, "t:1")
    assert str(state("t").waiting) == "at least 6"
    consumer("b", 11, "t:0", "t:1"), consumer("c", 5, "t:0"), consumer("b", 6, "t:1")
    assert str(state("t").waiting) == "11"


def test_workers_does_not_count_a_silent_gates_last_jobs_as_running(me):
    report_gate("w1", "orders", running=2), kill_workers()
    seen = me.open("workers")
    assert seen.text("td.num") == "unknown" and "2 jobs" not in seen.text("#summary")


def test_a_retired_gated_queue_is_folded_away_without_a_claim_that_nothing_waits(me):
    report_gate("w1", "orders", backlog=50), workers.deregister("default", "w1")
    limits.set_limits(colleague, target("orders"), {"active": False})
    assert me.open().text("#inactive summary") == "1 inactive queue with no known work"


def test_draining_the_only_build_leaves_work_with_no_worker(me, api, deckctl, metrics):
    add_worker("a", build="v1"), add_worker("b", build="v1"), add_jobs(3)
    builds.drain_build(colleague, target(), "v1")

    seen = me.open()
    assert seen.text("h1") == "default has work and no worker outside a draining build"
    assert "Build v1 is draining" in seen.text("td.state")
    assert seen.text("[data-label=Workers]") == "0 2 draining"
    assert "Build v1 is draining" in me.open("queue", queue="default").text("#troubles")
    assert me.open("workers").text("tbody").count("Draining") == 2
    said = deckctl("status").stdout
    assert "Active" not in said and "Build v1 is draining" in said
    assert api().read(queue_path())["admission"]["activity_tasks"]["status"] == "no_active_workers"
    assert metrics()[1] == ["Nobody to do the work"]

    add_worker("c", build="v2")
    assert me.open().text("h1") == "Nothing needs attention" and metrics()[1] == []


def test_a_broken_gate_is_never_active_and_confirms_nothing(gate, me, api, deckctl, metrics):
    gate(broken=FAULT)
    seen = me.open()
    assert seen.text("h1") == "orders has a broken gate" and "Active" not in seen.text("td.state")
    assert "AttributeError" in seen.text("td.state")
    assert FAULT in me.open("queue", queue="orders").text("#workers")
    assert FAULT in me.open("workers", q="broken").text("tbody")
    assert api().read(queue_path("orders"))["gates"][0]["broken"] == FAULT
    said = deckctl("status", "orders").stdout
    assert "Active" not in said and FAULT in said
    assert metrics()[1] == ["A broken gate"]

    pauses.pause(colleague, target("orders")), gate(broken=FAULT)
    assert not state("orders").stopped
    assert "waiting for w1 (broken)" in me.open().text("#banners")
    gate()
    assert state("orders").summary == "Paused, drained" and metrics()[1] == []
    gate(422, broken="x" * 501)


@pytest.mark.parametrize(("fault", "shown"), [(FAULT, "AttributeError"), ("a secret", "Error")])
def test_a_viewer_sees_only_the_type_of_a_gates_error(fault, shown, gate, api, make_user):
    gate(broken=fault)
    visitor, client = Visitor(make_user("viewer")), api("viewer")
    pages = [visitor.open(), visitor.open("workers"), visitor.open("queue", queue="orders")]
    answers = [client.get(path) for path in ("/api/task-queues", queue_path("orders"))]
    for text in [page.response.text for page in pages] + [answer.text for answer in answers]:
        assert shown in text and "secret" not in text


def test_the_alerts_fire_for_a_pause_with_no_gate_and_spare_an_inactive_queue(metrics):
    add_jobs(), backdate("deck_job", 600, "ready_at")
    limits.set_limits(colleague, target(), {"active": False})
    assert metrics()[1] == []
    report_gate("w1", "default"), workers.deregister("default", "w1")
    assert metrics()[1] == ["A hold that has not taken effect"]


def test_a_cap_is_set_only_against_the_jobs_that_it_covers(me, deckctl):
    add_worker(), add_jobs(2), report_gate("w1", "default", Engine.KAFKA, running=1)
    said = deckctl("limits", "default", "--max-workers", "1").stdout
    take(2)
    caveat = "Deck cannot enforce max workers, zombie timeout, max attempts or breaker in Kafka."
    assert caveat in said and caveat in me.open("queue", queue="default").text("#limits")
    assert "2 (Django: 1 of 1)" in deckctl("status").stdout
    assert me.open().text("[data-label=Running]") == "2 (Django: 1 of 1)"
    assert "2 (Django: 1 of 1)" in me.open("queue", queue="default").text("#numbers")


def test_jobs_above_a_lowered_cap_are_not_counted_out_of_it(me):
    add_worker(), add_jobs(2), take(2)
    limits.set_limits(colleague, target(), {"max_workers": 1})
    assert me.open().text("[data-label=Running]") == "2 (cap 1)"


def test_limits_from_before_a_gate_came_are_not_shown_as_in_force(me, deckctl, metrics):
    early = {"max_workers": 1, "rate_limit": 3, "rate_period_seconds": 1}
    limits.set_limits(colleague, target(), early)
    report_gate("w1", "default", running=4)
    seen = me.open()
    assert seen.text("td.state").startswith("Limit not enforced · 3 per second (not in force)")
    assert seen.text("[data-label=Running]") == "4 (cap 1 not in force)"
    assert re.search(r"4 \(cap 1 not in force\) +3/s \(not in force\)", deckctl("status").stdout)
    assert not metrics()[0].keys() & {"deck_max_workers", "deck_rate_limit_per_second"}


def test_what_gates_do_not_report_is_unknown_and_not_none(me, deckctl, metrics):
    report_gate("w1", "default", backlog=50)
    assert me.open().texts("td[data-label]") == ["50", "unknown", "0", "unknown", "1"]
    assert re.search(r"Active +50 +unknown +0", deckctl("status").stdout)
    assert "deck_jobs_scheduled" not in metrics()[0]

    add_worker(), add_jobs(2), fail(*take(2))
    assert me.open().text("[data-label=Failed]") == "at least 2"
    page = me.open("queue", queue="default")
    assert "Failedat least 2" in page.text("#numbers") and "Oldest waitunknown" in page.text()
    assert "of those that Deck knows of" in page.text(".page-head")


def test_an_inactive_queue_with_a_broken_gate_is_not_folded_away(gate, me):
    limits.set_limits(colleague, target("orders"), {"active": False})
    gate(broken=FAULT)
    assert "Broken gate" in me.open().text("#listed")


def test_a_queue_made_inactive_with_no_actor_works_at_every_entrance(me, deckctl, api):
    add_jobs()
    limits.set_limits(colleague, target(), {"active": False})
    Queue.objects.update(deactivated_by=None)
    for page in (me.open(), me.open("queue", queue="default")):
        assert "by someone unknown" in page.text()
    assert "by someone unknown" in deckctl("status", "default").stdout
    assert len(api().pause()["holds"]) == 2
