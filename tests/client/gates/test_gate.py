"""The shared gate's own rules, on a stand-in engine."""

import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from deck_client.connection import Connection
from deck_client.errors import Refused
from deck_client.gate import Gate, Status
from deck_client.gate.confirmation import Confirmation
from deck_client.gate.holds import Holds
from deck_client.settings import Settings

from queues.controls.windows import add_window
from queues.schedules.schedule import Schedule
from tests.support import wait_until
from tests.support.deck import operator, target

A, B, NONE = frozenset("a"), frozenset("b"), frozenset()


def answer(server_time_ms, starts_at_ms, ends_at_ms):
    hold = {"version": "a", "starts_at_ms": starts_at_ms, "ends_at_ms": ends_at_ms}
    return {"version": "1", "server_time_ms": server_time_ms, "holds": {"q": [hold]}}


def test_holds_run_on_the_local_clock_however_far_it_is_from_decks():
    holds = Holds(None, {}).after(answer(5_000_000, 5_002_000, 5_010_000), now=100)
    assert [holds.live("q", now) for now in (101.9, 102, 109.9, 110)] == [NONE, A, A, NONE]


def test_a_slow_answer_does_not_reopen_a_window_that_has_closed_the_queue():
    holds = Holds(None, {}).after(answer(0, 1000, None), now=0)
    assert holds.after(answer(900, 1000, None), now=1.5).live("q", 1.5) == A


def test_a_hold_is_confirmed_only_if_the_engine_stopped_during_it():
    confirmation = Confirmation()
    assert confirmation.update(NONE, Status(True, 0), now=0) == NONE
    assert confirmation.update(A, Status(False, 0), now=1) == NONE
    assert confirmation.update(A, Status(True, 0), now=2) == A
    assert confirmation.update(A | B, Status(False, 0), now=3) == A | B
    assert confirmation.update(frozenset("c"), Status(False, 0), now=4) == NONE


def test_work_that_was_just_handed_over_gets_a_moment_to_begin():
    confirmation = Confirmation()
    assert confirmation.update(A, Status(True, 1), now=0) == NONE
    assert confirmation.update(A, Status(True, 1), now=0.1) == A


class Idle:
    def queues(self):
        return ["q"]

    def status(self, queue):
        return Status(stopped=True, running=0)

    def backlog(self, queue):
        raise OSError("the broker is down")


@pytest.fixture
def gate(deck):
    gate = Gate("rq", Idle(), deck.settings)
    yield gate
    gate.close()


@pytest.mark.slow
def test_an_answer_from_before_a_pause_cannot_lift_it(deck, gate, monkeypatch):
    assert gate.held("q")  # until it has reported
    gate.start()
    assert not gate.held("q")
    request, delayed, release, again = Connection.request, *(threading.Event() for _ in range(3))
    seen = []

    def delay_one_report(self, method, path, *arguments, **options):
        if path.endswith("report") and release.is_set() and not again.is_set():
            seen.append(gate.held("q"))
            again.set()
        response = request(self, method, path, *arguments, **options)
        if path.endswith("report") and not delayed.is_set():
            delayed.set()
            release.wait(60)
        return response

    monkeypatch.setattr(Connection, "request", delay_one_report)
    assert delayed.wait(60)
    deck.pause("q")
    wait_until(lambda: gate.held("q"))
    release.set()
    assert again.wait(60)
    assert seen == [True]


@pytest.mark.slow
def test_a_known_window_opens_and_closes_while_deck_is_down(deck, gate):
    opens = (datetime.now(UTC) + timedelta(seconds=5)).replace(microsecond=0)
    add_window(operator, target("q"), Schedule("UTC", once_at=opens, duration_seconds=4))
    gate.start()
    deck.kill()
    wait_until(lambda: gate.held("q"))
    assert time.time() >= opens.timestamp()
    wait_until(lambda: not gate.held("q"))
    assert time.time() >= opens.timestamp() + 4


@pytest.mark.slow
def test_any_name_gives_an_id_that_is_not_reused_and_can_say_goodbye(deck):
    gates = [Gate("rq", Idle(), deck.settings, name=" a/é\0?" + "b" * 300) for _ in range(2)]
    for gate in gates:
        gate.start()
    ids = deck.worker_ids("q")
    for gate in gates:
        gate.close()
    assert [name[:6] for name in ids] == ["a_é_?b"] * 2
    assert deck.worker_ids("q") == []


@pytest.mark.slow
def test_a_wrong_role_namespace_or_path_is_fatal_at_start_up(deck, make_token):
    url, token = deck.settings.url, deck.settings.token
    for settings, named in [
        (Settings(url, make_token("operator")), "403.*worker role"),
        (Settings(url, token, "missing"), "404.*no namespace named 'missing'"),
        (Settings(f"{url}/elsewhere", token), "404.*Check DECK_URL"),
    ]:
        with pytest.raises(Refused, match=named):
            Gate("rq", Idle(), settings).start()
