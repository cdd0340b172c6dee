"""What a gate's reports carry of its totals."""

import json

import pytest
from deck_client.connection import Connection
from deck_client.errors import Unreachable
from deck_client.gate import Gate, Status, totals
from deck_client.gate.totals import Error, Totals
from deck_client.settings import Settings

from queues.models import GateFailure
from tests.support import wait_until
from tests.support.deck import state

HUGE = Error("\U0001f525" * 999, "\U0001f525" * 99_999, "\U0001f525" * 99_999)


class Idle:
    def queues(self):
        return ["q"]

    def status(self, queue):
        return Status(stopped=True, running=0)

    def backlog(self, queue):
        return 0


@pytest.fixture
def counted():
    return Totals()


@pytest.fixture
def gate(site, make_token, counted):
    gate = Gate("rq", Idle(), Settings(site.url, make_token("worker")), totals=counted)
    yield gate
    gate.close()


def test_names_beyond_the_bound_are_counted_together(counted):
    for number in range(1000):
        counted.add("q", "succeeded", f"task-{number}")
    counted.add("q", "failed", "task-999", Error("Oops"))
    risen = {(each["task"], each["error_type"]): each["count"] for each in counted.risen()}
    assert (len(risen), risen["(other)", ""], risen["task-999", "Oops"]) == (252, 750, 1)


def test_a_report_is_small_and_what_does_not_fit_goes_first_in_the_next(counted):
    for task in "abc":
        counted.add("q", "failed", task, HUGE)
    reports = [counted.risen() for _ in range(3)]
    assert [[each["task"] for each in report] for report in reports] == [["a"], ["b"], ["c"]]
    assert len(json.dumps(reports[0])) < totals.MOST_BYTES


def test_totals_are_not_sent_with_every_report_of_a_burst(counted, monkeypatch):
    monkeypatch.setattr(totals, "LEAST_SECONDS_APART", 600)
    counted.add("q", "succeeded")
    assert [len(counted.due()) for _ in range(2)] == [1, 0]


def test_closing_sends_all_that_is_left(gate, counted):
    gate.start()
    for number in range(3):
        counted.add("q", "failed", f"task-{number}", HUGE)
    odd = "\0\ud800"
    counted.add("q", "failed", odd, Error(odd, odd, odd))
    gate.close()
    assert (GateFailure.objects.count(), state("q").entered["failed"]) == (4, 4)
    assert not state("q").gates


def test_lost_and_deferred_reports_miscount_nothing(gate, counted, monkeypatch):
    request, fates = Connection.request, ["deferred", "reply lost", "request lost"]

    def unreliable(self, method, path, body=None, **options):
        fate = fates.pop() if fates and (body or {}).get("totals") else None
        if fate == "deferred":
            answer = request(self, method, path, body | {"totals": []}, **options)
            return answer | {"totals_deferred": True}
        if fate != "request lost":
            answer = request(self, method, path, body, **options)
        if fate:
            counted.add("q", "succeeded")
            raise Unreachable(fate)
        return answer

    monkeypatch.setattr(Connection, "request", unreliable)
    monkeypatch.setattr(totals, "LEAST_SECONDS_APART", 0)
    for name in ("REPORT_SECONDS", "RETRY_SECONDS"):
        monkeypatch.setattr(f"deck_client.gate.gate.{name}", 0.1)
    counted.add("q", "succeeded", count=5)
    gate.start()
    wait_until(lambda: not counted.any_risen)
    assert (state("q").entered["succeeded"], fates) == (7, [])
