"""The breaker and its trial, on real workers."""

import pytest
import rq
from deck_client.gate.attempts import Attempts

from queues.models import AuditEntry
from tests.client.gates.engines import names, on
from tests.support import wait_until
from tests.support.deck import state

SHARE_DECK = True
BACKLOG = 60


@pytest.mark.slow
@on("celery-redis-prefork", "rq")
def test_an_outage_pauses_the_queue_until_its_trial_passes(engine, deck):
    queue = engine.queue()
    engine.worker(queue)
    deck.wait_workers(queue, 1)
    deck.limit(queue, breaker=3, breaker_cool_down_seconds=1)
    for _ in range(2):  # The first may have been answered before the change.
        deck.wait_for_a_report(queue)

    def send(jobs):
        if engine.name == "celery":
            engine.send(queue, jobs, task="call_vendor")
            return
        for name in jobs:
            rq.Queue(queue, connection=engine.broker.client).enqueue("troubled.call_vendor", name)

    def pauses():
        return list(AuditEntry.objects.filter(queue=queue, action="pause").order_by("id"))

    send(names("first", 3))
    [trip] = wait_until(pauses, timeout=90)
    assert (trip.actor, trip.subject) == ("Deck", "breaker")
    assert trip.reason.endswith("3 jobs in a row failed, the last with troubled.VendorDown.")
    wait_until(lambda: state(queue).limit_progress.in_force, timeout=90)

    send(names("backlog", BACKLOG))
    again = wait_until(lambda: pauses()[1:], timeout=90)[0]
    assert again.after["duration_seconds"] == 2
    engine.mend()

    wait_until(lambda: len(engine.noted("succeeded") + engine.noted("failed")) == 3 + BACKLOG, 120)
    wait_until(lambda: not state(queue).on_trial, timeout=90)
    assert len(engine.noted("succeeded")) >= 3


def test_a_gate_keeps_only_what_deck_asked_for_until_deck_has_answered():
    def unsent():
        return [entry["error_type"] for entry in attempts.unsent()]

    attempts, watched = Attempts(), {"mail": {"failures": 2, "on_trial": False}}
    attempts.add("mail", "1", 0, "Unasked")
    attempts.adopt(watched)
    for job, error in enumerate(["Old", None]):
        attempts.add("mail", str(job), 0, error)
    assert not attempts.pressing
    attempts.add("mail", "card-4242", 0, "First")
    assert unsent() == unsent() == [None, "First"]
    assert "4242" not in str([entry["job"] for entry in attempts.unsent()])
    attempts.add("mail", "3", 0, "Meanwhile")
    attempts.adopt(watched)
    assert attempts.pressing
    assert unsent() == ["Meanwhile"]


@pytest.mark.parametrize("deck_answers", [True, False])
def test_a_gate_starts_nothing_while_deck_judges_but_not_for_long(monkeypatch, deck_answers):
    monkeypatch.setattr("deck_client.gate.attempts.monotonic", lambda: now)
    now, attempts, watched = 0, Attempts(), {"mail": {"failures": 2, "on_trial": False}}
    attempts.adopt(watched)
    for job in "aab":
        assert not attempts.awaits_verdict("mail")
        attempts.add("mail", job, 0, "Down")
    attempts.unsent()
    assert attempts.awaits_verdict("mail")
    if deck_answers:
        attempts.adopt(watched)
    else:
        now = 3
        attempts.add("mail", "c", 0, "Down")
    assert not attempts.awaits_verdict("mail")
