"""What every gate promises, judged by what the handlers of real workers did."""

import os
import signal
import time

import pytest

from tests.client.gates.engines import names, on
from tests.support import wait_until

ONE_OF_EACH = ["rq", "celery-redis-prefork", "kafka-cooperative"]
OLDEST = ["rq2.0", "celery5.3-redis-prefork"]
ENGINES = [*ONE_OF_EACH, *OLDEST, "celery-rabbitmq-threads", "kafka-eager"]
VARIANTS = [
    "celery-redis-threads",
    "celery-redis-solo",
    "celery-rabbitmq-prefork",
    "celery-redis-gevent",
    "celery5.3-redis-solo",
    "django-rq",
    "kafka-consumer",
]
SHARE_DECK = True
slow = pytest.mark.slow


@on(*(pytest.param(name, marks=[] if name in ONE_OF_EACH else slow) for name in ENGINES + VARIANTS))
def test_a_busy_worker_stops_and_then_handles_every_message_once(engine, deck):
    queue = engine.queue()
    engine.worker(queue)
    before, during = names("busy", 60), names("during", 8)
    engine.send(queue, before)
    wait_until(engine.started, timeout=90)

    deck.pause(queue)
    running = deck.wait_confirmed(queue, workers=1).running
    at_confirmation = len(engine.started())
    deck.wait_drained(queue)
    at_drain = engine.started()
    # Work counted as running may, on a loaded machine, have yet to write its first line.
    assert len(at_drain) <= at_confirmation + running
    engine.send(queue, during)
    wait_until(lambda: deck.row(queue).waiting == len(before + during) - len(at_drain))
    assert engine.started() == at_drain

    deck.resume(queue)
    engine.assert_handled_once(before + during)


@slow
def test_an_idle_worker_and_one_started_during_the_pause_take_nothing(engine, deck):
    queue = engine.queue()
    first = engine.probed_worker(queue)
    deck.wait_workers(queue, 1)
    deck.pause(queue)
    deck.wait_drained(queue)
    jobs = names("job", 8)
    engine.send(queue, jobs)
    engine.probe(first)
    first.terminate()
    first.finish()
    deck.wait_workers(queue, 0)  # it said goodbye
    assert not deck.row(queue).drained
    assert deck.row(queue).summary.endswith("gate connected")

    second = engine.probed_worker(queue)
    deck.wait_confirmed(queue, workers=1)
    wait_until(lambda: deck.row(queue).waiting == 8, timeout=60)
    engine.probe(second)
    assert engine.started() == []

    deck.resume(queue)
    engine.assert_handled_once(jobs)


@slow
def test_a_queue_is_not_drained_while_a_job_runs_or_a_worker_is_frozen(engine, deck):
    queue = engine.queue()
    busy = engine.worker(queue)
    engine.send(queue, ["long"])
    engine.wait_for(["long"])
    frozen = engine.worker(queue)
    deck.wait_workers(queue, 2)
    os.killpg(frozen.pid, signal.SIGSTOP)

    deck.pause(queue)
    wait_until(lambda: deck.row(queue).confirmed == 1)
    row = deck.row(queue)
    assert (row.running, row.summary) == (1, "Pausing, 1 of 2 workers confirmed")

    busy.terminate()  # a warm shutdown says goodbye only after its job
    wait_until(lambda: "warm shut" in busy.output().lower())
    deck.wait_for_a_report(queue)
    assert deck.row(queue).running == 1
    engine.release()
    deck.wait_workers(queue, 1)
    row = deck.row(queue)
    assert (row.running, row.drained) == (0, False)
    assert [f":{frozen.pid}:" in name for name in row.unconfirmed] == [True]

    os.killpg(frozen.pid, signal.SIGCONT)
    deck.wait_drained(queue)


@slow
def test_without_deck_work_goes_on_an_open_pause_stays_and_a_timed_one_ends(engine, deck):
    open_ended, timed, free = queues = [engine.queue() for _ in range(3)]
    worker = engine.serve(*queues)
    for queue in queues:
        deck.wait_workers(queue, 1)
    deck.pause(open_ended)
    deck.wait_drained(open_ended)
    deadline = deck.pause(timed, seconds=6).deadline
    wait_until(lambda: deck.row(timed).drained or time.time() > deadline.timestamp())

    deck.kill()
    for queue, job in [(open_ended, "held"), (timed, "timed"), (free, "free")]:
        engine.send(queue, [job])
    engine.wait_for(["free", "timed"])
    engine.probe(worker)
    assert sorted(engine.started()) == ["free", "timed"]
    assert engine.events("start")[engine.started().index("timed")]["at"] >= deadline.timestamp()

    deck.start()
    deck.resume(open_ended)
    engine.assert_handled_once(["free", "timed", "held"])


@slow
@on(*ONE_OF_EACH, *OLDEST)
def test_a_worker_refuses_to_start_without_good_settings_unless_its_gate_is_off(engine, deck):
    queue = engine.queue()
    engine.send(queue, ["job"])
    unset = engine.worker(queue, DECK_URL=None)
    refused = engine.worker(queue, DECK_TOKEN="not-a-token")
    assert "DECK_URL is not set" in unset.finish(status=1)
    assert "401" in refused.finish(status=1)
    assert "Check DECK_TOKEN" in refused.output()
    assert engine.started() == []

    deck.pause(queue)
    off = engine.worker(queue, DECK_GATE=" Off ", DECK_TOKEN=None)
    engine.wait_for(["job"])
    assert off.output().count("The gate is off") == 1
    assert deck.row(queue).workers == 0


@slow
@on(*ONE_OF_EACH, *OLDEST)
def test_a_worker_that_starts_without_deck_holds_unless_told_to_run(engine, deck):
    careful, eager = engine.queue(), engine.queue()
    engine.send(careful, ["careful"])
    engine.send(eager, ["eager"])
    deck.kill()
    worker = engine.probed_worker(careful)
    worker.wait_for_output("Holding every queue")
    engine.worker(eager, DECK_WHEN_UNREACHABLE=" Run ")
    engine.wait_for(["eager"])
    engine.probe_while_all_is_held(worker)
    assert engine.started() == ["eager"]

    deck.start()
    engine.assert_handled_once(["eager", "careful"])
