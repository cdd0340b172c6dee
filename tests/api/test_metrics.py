import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from queues.controls import namespaces, pauses
from queues.dispatch import gates
from queues.models import Engine
from queues.sweep import steps
from tests.support import deck


def scrape(client):
    response = client.get("/metrics")
    assert response.status_code == 200
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


def test_metrics_follow_a_queues_jobs_limits_and_pause(api):
    name = 'a "b"\n\\c'
    deck.add_jobs(6, name)
    done, broken, _ = deck.take(3, name)
    deck.succeed(done), deck.fail(broken)
    api().limit(name, max_workers=4, rate_limit=30, rate_period_seconds=60)
    api("worker").register(queue=name)
    api().pause(name)
    deck.backdate("dw_task_queue_pauses", 86400, "paused_at")
    deck.backdate("deck_job", 600, "ready_at")

    found = scrape(api("viewer"))
    gauges = {key[0]: value for key, value in found.items() if key[1:] == ("default", name)}
    assert 86400 <= gauges.pop("deck_pause_age_seconds") < 87000
    assert 86400 <= gauges.pop("deck_open_ended_pause_age_seconds") < 87000
    assert 600 <= gauges.pop("deck_oldest_wait_seconds") < 1200
    assert {key: value for key, value in gauges.items() if value} == {
        "deck_consume_pause_active": 1,
        "deck_queue_active": 1,
        "deck_jobs_waiting": 3,
        "deck_jobs_running": 1,
        "deck_max_workers": 4,
        "deck_rate_limit_per_second": 0.5,
        "deck_workers_live": 1,
    }
    totals = {key: value for key, value in found.items() if key[0] == "deck_jobs_finished_total"}
    assert sorted(totals.values()) == [0, 1, 1]

    api().resume(name)
    assert scrape(api("viewer"))["deck_consume_pause_active", "default", name] == 0


def test_a_gated_queue_shows_its_backlog_backpressure_and_unconfirmed_gates(api):
    report = {
        "stopped_for": [],
        "running": 2,
        "backlog": 9,
        "partitions": {"assigned": ["t:0"], "backpressure": ["t:0"]},
    }
    gates.report("default", "consumer", Engine.KAFKA, 1, {"t": report})
    pauses.pause(deck.operator, deck.target(None), seconds=60)

    found = scrape(api("viewer"))
    assert found["deck_namespace_pause_active", "default"] == 1
    names = ["consume_pause_active", "jobs_waiting", "jobs_running", "backpressure_active"]
    names += ["gates_unconfirmed", "queue_drained", "open_ended_pause_age_seconds"]
    assert [found[f"deck_{name}", "default", "t"] for name in names] == [1, 9, 2, 1, 1, 0, 0]
    assert ("deck_oldest_wait_seconds", "default", "t") not in found


def test_a_bound_token_sees_only_its_namespaces(api):
    namespaces.create_namespace(deck.admin, "eu")
    deck.add_jobs(queue="hidden"), deck.add_jobs(queue="shown", namespace="eu")
    assert {key[1] for key in scrape(api("viewer", ["eu"])) if key[1:]} == {"eu"}


def test_the_manual_lists_exactly_the_metrics_that_are_served(api):
    deck.add_jobs()
    steps.run_all()
    served = set(re.findall(r"^# TYPE (\w+)", api("viewer").get("/metrics").text, re.M))
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    assert set(re.findall(r"^\| `(deck_\w+)`", manual, re.M)) == served
