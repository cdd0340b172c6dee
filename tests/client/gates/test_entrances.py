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
