"""Whatever becomes of a gate's reports, each job is counted once."""

import threading
from datetime import timedelta

import pytest

from queues.controls import namespaces
from queues.controls.engines import engines_of
from queues.controls.workers import forget_engine, forget_worker
from queues.db.queries import now, rows
from queues.dispatch import gate_totals
from queues.dispatch.gate_totals import Outcome, Total
from queues.models import Count, Engine, GateFailure, GateTotals, Minute, Worker
from queues.sweep.pruning import prune
from tests.support.deck import admin, backdate, operator, state, target
from tests.support.races import blocked, in_thread, uncommitted
from tests.support.totals import VENDOR_DOWN, Reporter, sweep, total

DAY = 24 * 3600


@pytest.fixture
def gate(api):
    return Reporter(api("worker"))


def succeeded():
    return state().entered.get("succeeded", 0)


def count(jobs, namespace="default"):
    totals = [Total("default", Outcome.FAILED, jobs)]
    return gate_totals.count(namespace, "one", Engine.CELERY, totals)


def test_a_repeated_lost_or_overtaken_report_miscounts_nothing(gate):
    gate.send(total("succeeded", 5), sequence=1)
    gate.send(total("succeeded", 5), sequence=1)
    assert succeeded() == 5
    gate.send(total("succeeded", 12), sequence=4)
    gate.send(total("succeeded", 8), sequence=3, status=409)
    gate.send(total("succeeded", 9), sequence=4)
    gate.send(total("succeeded", 13, acknowledged=5), sequence=5)
    assert succeeded() == 13
    Reporter(gate.api, "restarted").send(total("succeeded", 2))
    sweep()
    assert (succeeded(), sum(Minute.objects.values_list("succeeded", flat=True))) == (15, 15)
    assert not +state().counts, "Deck stores none of these jobs"


def test_two_copies_of_a_report_that_arrive_together_count_once(gate, monkeypatch):
    gate.send(total("failed", 1))
    monkeypatch.setattr(gate_totals, "BEGIN", gate_totals.BEGIN.replace("'1s'", "'60s'"))
    rises, has_read, go_on = gate_totals._rises, threading.Event(), threading.Event()

    def stall_the_first(*arguments):
        if not has_read.is_set():
            rows("SET LOCAL idle_in_transaction_session_timeout = 0")
            has_read.set()
            go_on.wait(60)
        return rises(*arguments)

    monkeypatch.setattr(gate_totals, "_rises", stall_the_first)
    first = in_thread(count, 7)
    assert has_read.wait(60)
    try:
        second = blocked(count, 7)
    finally:
        go_on.set()
    assert first.result(30) and second.result(30)
    assert state().entered["failed"] == 7


def test_a_gate_that_was_forgotten_and_pruned_is_not_counted_again(gate):
    def forget_for(seconds):
        backdate("deck_worker", 60, "last_seen_at")
        forget_worker(operator, "default", "one")
        Worker.objects.all().delete()
        backdate("deck_gate_totals", seconds, "paced_until")
        prune()

    gate.send(total("succeeded", 5))
    forget_for(7 * DAY)
    gate.send(total("succeeded", 6))  # It never had the first answer.
    assert succeeded() == 6
    forget_for(9 * DAY)
    assert not GateTotals.objects.exists()
    gate.send(total("succeeded", 8, acknowledged=6))
    assert succeeded() == 8


def test_failures_add_up_over_gates_and_keep_a_recent_example(gate):
    gate.send(total("retried", 3, **VENDOR_DOWN, message="first", traceback="one"))
    Reporter(gate.api, "two").send(
        total("failed", 1, **VENDOR_DOWN, message="nul \0" + "x" * 5000, traceback="y" * 50_000),
        total("retried", 2, **VENDOR_DOWN),
    )
    gate.send(total("retried", 4, **VENDOR_DOWN))
    row = GateFailure.objects.get()
    assert (row.failed, row.retried, row.traceback) == (1, 6, "y" * 8000)
    assert (row.message[:6], len(row.message)) == ("nul \ufffdx", 1000)


def test_what_ended_during_an_outage_is_counted_at_its_own_time(gate):
    gate.send(total("failed", 9, seconds_ago=3600))
    sweep()
    assert Minute.objects.get(failed=9).minute < now() - timedelta(minutes=59)


def test_the_names_that_deck_stores_are_bounded(gate, monkeypatch):
    monkeypatch.setattr(gate_totals, "MOST_PER_GATE", 300)
    gate.send(*(total("failed", 1, task=f"task-{number}") for number in range(400)))
    assert GateFailure.objects.count() == 201
    assert GateFailure.objects.get(task="(other)").failed == 100
    assert len(GateTotals.objects.get().counted) == 300
    gate.send(total("failed", 1, queue="not-served"))
    assert not state("not-served").entered


@pytest.mark.parametrize(
    "totals",
    [
        [total("exploded", 1)],
        [total("failed", -1)],
        [total("failed", 1, task=7)],
        [total("failed", 1, seconds_ago=-1)],
        [total("failed", 1)] * 501,
    ],
)
def test_bad_totals_are_refused_by_name(gate, totals):
    assert "totals" in str(gate.send(*totals, status=422))


def test_a_gate_that_reports_too_often_gets_its_holds_and_is_counted_later(gate, monkeypatch):
    monkeypatch.setattr(gate_totals, "PACE", timedelta(hours=1))
    assert gate.send(total("succeeded", 1))["totals_deferred"] is False
    answer = gate.send(total("succeeded", 2))
    assert (answer["totals_deferred"], answer["holds"], succeeded()) == (True, {"default": []}, 1)
    backdate("deck_gate_totals", 3600, "paced_until")
    gate.send(total("succeeded", 3))
    assert succeeded() == 3


def test_failures_go_once_they_have_not_recurred_for_the_retention(gate):
    gate.send(
        total("failed", 1, task="old", seconds_ago=8 * DAY),
        total("failed", 1, task="recent", seconds_ago=6 * DAY),
    )
    prune()
    assert [row.task for row in GateFailure.objects.all()] == ["recent"]


def test_deleting_a_namespace_deletes_even_what_is_being_counted(api):
    namespaces.create_namespace(admin, "shop")
    Reporter(api("worker", namespace="shop")).send(total("failed", 1))
    sweep()
    with uncommitted(count, 5, "shop"):
        deletion = blocked(namespaces.delete_namespace, admin, "shop")
    deletion.result(30)
    assert not count(6, "shop")
    sweep()
    assert not any(model.objects.exists() for model in (GateTotals, GateFailure, Minute, Count))
    assert not rows("SELECT * FROM deck_counts()")


def test_an_engine_that_has_counted_jobs_can_still_be_forgotten(gate):
    gate.send(total("succeeded", 1))
    gate.api.call("DELETE", "/api/gates/one")
    forget_engine(operator, target(), Engine.CELERY)
    assert state().engines == engines_of(target()) == set()
