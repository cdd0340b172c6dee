"""Deck's counts of a gated queue, against what real workers did."""

import signal
import time
from datetime import timedelta

import celery
import pytest
import rq
from billiard.einfo import ExceptionInfo
from celery.exceptions import MaxRetriesExceededError
from deck_client.celery.outcomes import _error

from queues.models import GateFailure
from tests.client.gates.engines import names, on
from tests.support import wait_until
from tests.support.deck import state

SHARE_DECK = True
CARD = "card-4242"
pytestmark = pytest.mark.slow


def failures(queue):
    """Failed and retried attempts, by task and error."""
    rows = GateFailure.objects.filter(queue=queue)
    return {(row.task, row.error_type): (row.failed, row.retried) for row in rows}


def finished(queue):
    return {key: count for key, count in state(queue).entered.items() if key != "scheduled"}


def stop_during_a_job(engine, worker, queue):
    """That job ends during the shutdown, and must be counted too."""
    engine.send(queue, ["long-last"])
    engine.wait_for(["long-last"])
    worker.send_signal(signal.SIGTERM)
    worker.wait_for_output("arm shut")  # "Warm shutdown", or RQ's "warm shut down"
    engine.release()
    worker.finish()


def assert_examples(queue, task):
    rows = GateFailure.objects.filter(queue=queue)
    assert CARD not in str(list(rows.values()))
    example = rows.get(task=task)
    assert "the vendor said 503" in example.message
    assert "in charge" in example.traceback


@on(
    "celery-redis-prefork",
    "celery-redis-threads",
    "celery-redis-solo",
    "celery-redis-gevent",
    "celery5.3-redis-prefork",
)
def test_celery_reports_how_each_attempt_ended(engine):
    queue = engine.queue()
    expected = {
        ("charge", "troubled.VendorDown"): (1, 2),
        ("poll", "celery.exceptions.Retry"): (0, 1),
        ("poll", "celery.exceptions.MaxRetriesExceededError"): (1, 0),
        ("requeue", "celery.exceptions.Reject"): (0, 1),
    }
    if engine.pool in ("prefork", "gevent"):
        expected["overrun", "billiard.exceptions.TimeLimitExceeded"] = (1, 0)
    if engine.pool == "prefork":
        expected["crash", "billiard.exceptions.WorkerLostError"] = (1, 0)
    for task in {task for task, _ in expected} | {"ignore"}:
        engine.send(queue, [CARD], task)
    engine.send(queue, names("fine", 5))
    engine.send(queue, names("tomorrow", 3), countdown=3000)
    worker = engine.worker(queue, options={"worker_lost_wait": 1})

    wait_until(lambda: failures(queue) == expected and state(queue).scheduled == 3, timeout=60)
    wait_until(lambda: finished(queue).get("succeeded") == 7)
    stop_during_a_job(engine, worker, queue)
    assert failures(queue) == expected
    assert finished(queue) == {"succeeded": 8, "failed": sum(n for n, _ in expected.values())}
    assert_examples(queue, "charge")


class Table:
    def __repr__(self):
        return f'name\n"{CARD}"\n\n{CARD}'


@pytest.mark.parametrize("name", ["shop.poll", "poll the vendor"])
@pytest.mark.parametrize("quoted", [False, True])
def test_the_arguments_that_celery_quotes_are_removed_in_any_form(name, quoted):
    with celery.Celery(set_as_current=False, fixups=[]) as app:

        @app.task(name=name, max_retries=0, shared=False)
        def task(table, quote):
            pass

        task.push_request(id="1", args=[Table(), "'"], kwargs={}, called_directly=False)
        try:
            try:
                task.retry()
            except MaxRetriesExceededError as error:
                if quoted:
                    raise RuntimeError(f"gave up: {error!r}") from error
                raise
        except Exception as error:
            sent = _error(error, ExceptionInfo())
    assert CARD not in str(sent)
    assert f"retry {name}[1]" in sent.message
    assert f"retry {name}[1]" in sent.traceback.splitlines()[-1]


@pytest.mark.parametrize(
    ("engine", "kind"),
    [("rq", "GatedWorker"), ("rq", "GatedSimpleWorker"), ("rq2.0", "GatedWorker")],
    indirect=["engine"],
)
def test_rq_reports_how_each_attempt_ended_and_what_waits(engine, deck, kind, request):
    queue = engine.queue()
    jobs = rq.Queue(queue, connection=engine.broker.client)
    expected = {("troubled.charge", "troubled.VendorDown"): (1, 2)}
    jobs.enqueue("troubled.charge", CARD, retry=rq.Retry(max=2))
    if kind == "GatedWorker":
        jobs.enqueue("troubled.crash", CARD)
        expected["troubled.crash", "worker_crashed"] = (1, 0)
    if "rq2.0" not in request.node.name:
        jobs.enqueue("troubled.ask_for_a_retry", CARD)
        expected["troubled.ask_for_a_retry", "rq.job.Retry"] = (1, 1)
    jobs.enqueue_in(timedelta(days=1), "journal.handle", "tomorrow")
    engine.send(queue, names("fine", 5))
    sent = time.monotonic()
    deck.pause(queue)
    worker = engine.worker(queue, worker_class=f"deck_client.rq.{kind}")
    waited = wait_until(lambda: state(queue).oldest_wait_seconds, timeout=90)
    assert waited < time.monotonic() - sent + 30
    assert state(queue).scheduled == 1
    deck.resume(queue)

    wait_until(lambda: failures(queue) == expected, timeout=60)
    stop_during_a_job(engine, worker, queue)
    assert finished(queue) == {"succeeded": 6, "failed": len(expected)}
    assert_examples(queue, "troubled.charge")


@on("kafka-cooperative")
def test_kafka_reports_each_record_once_across_decks_restart(engine, deck):
    queue = engine.queue()
    worker = engine.worker(queue)
    engine.send(queue, names("before", 20))
    wait_until(lambda: finished(queue) == {"delivered": 20}, timeout=90)
    deck.kill()
    engine.send(queue, names("during", 7))
    engine.wait_for(names("during", 7))
    deck.start()
    stop_during_a_job(engine, worker, queue)
    assert finished(queue) == {"delivered": 28}
