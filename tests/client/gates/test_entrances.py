"""A gated queue as the operator meets it: the page, the metrics and deckctl."""

import sys
from pathlib import Path

import httpx
import pytest
from confluent_kafka import TopicPartition
from deck_client.kafka import GatedConsumer
from playwright.sync_api import expect

from tests.client.gates.engines import on
from tests.support import wait_until
from tests.support.deck import PASSWORD

pytestmark = pytest.mark.slow


@on("celery-redis-prefork")
def test_deckctl_waits_until_the_gated_job_has_ended(engine, deck, spawn, make_token):
    queue = engine.queue()
    engine.worker(queue)
    engine.send(queue, ["long"])
    engine.wait_for(["long"])
    env = deck.env | {"DECK_TOKEN": make_token("operator")}
    waiting = spawn(Path(sys.executable).with_name("deckctl"), "pause", queue, "--wait", env=env)
    waiting.wait_for_output("1 running")
    assert waiting.poll() is None
    engine.release()
    waiting.finish()
    assert deck.row(queue).summary == "Paused, drained"


@on("kafka-consumer")
def test_the_page_and_the_metrics_show_what_stops_each_partition(
    engine, deck, page, make_user, make_token
):
    queue = engine.queue()
    make_user("operator")
    with GatedConsumer(engine.config(queue), settings=deck.settings) as consumer:
        consumer.subscribe([queue])
        wait_until(lambda: consumer.poll(0.1) or consumer.assignment(), timeout=90)
        consumer.stall(queue, 3)
        consumer.pause([TopicPartition(queue, 2)])
        deck.pause(queue)
        wait_until(lambda: deck.row(queue).drained and deck.partitions(queue)["backpressure"])

        page.goto(f"{deck.server.url}/")
        page.get_by_label("Username").fill("operator")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("The Kafka consumer group is untouched")).to_be_visible()
        page.get_by_role("row").get_by_role("link", name=queue, exact=True).click()
        stalled = page.locator("#partitions").get_by_role("row").filter(has_text="stall")
        expect(stalled).to_contain_text(f"{queue}:3")
        expect(stalled).not_to_contain_text(f"{queue}:2")

        headers = {"Authorization": f"Bearer {make_token('viewer')}"}
        metrics = httpx.get(f"{deck.server.url}/metrics", headers=headers, trust_env=False).text
        assert f'deck_backpressure_active{{namespace="default",queue="{queue}"}} 1.0' in metrics


@on("celery-redis-prefork", "rq")
def test_banners_and_dialogs_follow_a_gated_queue_until_its_last_worker_has_gone(engine, deck, me):
    queue = engine.queue()
    worker = engine.worker(queue)
    engine.send(queue, ["long"])
    engine.wait_for(["long"])
    wait_until(lambda: deck.row(queue).running == 1)

    step = me.open("pause", queue=queue)
    assert "1 running job will finish" in step.text() and "and then confirms" in step.text()
    step.press("Pause queue")
    deck.wait_confirmed(queue, workers=1)
    assert f"{queue} paused by" in (banner := me.open().text("#banners"))
    assert "1 job still finishing. Deck speaks for gated workers only." in banner
    engine.send(queue, ["a", "b", "c"])
    engine.release()
    wait_until(lambda: (row := deck.row(queue)).drained and row.waiting == 3)
    assert "Drained: nothing is running." in me.open().text("#banners")
    assert "3 jobs are waiting" in me.open("resume", queue=queue).text()

    worker.terminate()
    deck.wait_workers(queue, 0)
    assert f"{queue} pausing by" in (banner := me.open().text("#banners"))
    assert "gate connected: work may go on." in banner
    step = me.open("resume", queue=queue)
    assert "unknown number of jobs are waiting" in step.text()
    step.press("Resume queue")
    assert me.open().text("h1") == f"{queue} has no live worker"
    assert me.open().text("[data-label=Waiting]").startswith("unknown was 3")
