import pytest
import rq

from tests.client.gates.engines import names, on

ENGINES = ["rq"]
SHARE_DECK = True
pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("engine", "worker_class"),
    [("rq", "GatedWorker"), ("rq", "GatedSimpleWorker"), ("rq2.0", "GatedSimpleWorker")],
    indirect=["engine"],
)
def test_order_is_kept_through_pauses_that_race_with_idle_workers(engine, deck, worker_class):
    queue = engine.queue()
    worker = engine.worker(queue, name=f"on-{queue}", worker_class=f"deck_client.rq.{worker_class}")
    deck.wait_workers(queue, 1)
    assert deck.worker_ids(queue)[0].startswith(f"on-{queue}:{worker.pid}:")
    jobs = []
    for round_ in range(15):
        deck.pause(queue)
        jobs += (batch := names(f"job{round_}", 3))
        engine.send(queue, batch)  # while the worker may still be in its blocking pop
        deck.wait_drained(queue)
        deck.resume(queue)
        engine.wait_for(jobs)
    assert engine.started() == jobs


@on("rq", "rq2.0")
def test_the_other_queue_flows_and_its_jobs_are_not_left_to_be_failed_as_stuck(engine, deck):
    held, other = engine.queue(), engine.queue()
    deck.pause(held)
    engine.send(held, ["held"])
    engine.send(other, ["other"])
    engine.worker(held, other, options=["--burst"]).finish()
    assert engine.started() == ["other"]
    assert rq.Queue(other, connection=engine.broker.client).intermediate_queue.get_job_ids() == []
    assert engine.waiting(held) == 1
    deck.wait_workers(held, 0)


def test_max_idle_time_still_ends_a_paused_worker(engine, deck):
    queue = engine.queue()
    deck.pause(queue)
    engine.send(queue, ["held"])
    assert "idle for 1 seconds" in engine.worker(queue, options=["--max-idle-time", 1]).finish()
    assert engine.started() == []
