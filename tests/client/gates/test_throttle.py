"""The core's rules for limits, on a stand-in engine."""

import threading
import time

import pytest
from deck_client.gate import MAX_WORKERS, RATE_LIMIT, Gate, Status, Throttle

from queues.controls.limits import set_limits
from queues.models import Share
from tests.support import wait_until
from tests.support.deck import operator, state, target


class Timed:
    """A throttle on a clock that the test sets, and that is nowhere near Deck's."""

    def __init__(self):
        self.now = 50.0
        self.throttle = Throttle(clock=lambda: self.now)

    def answer(self, count=0, took=0.0, deck_seconds=7000, version=1):
        at = int(deck_seconds * 1e6)
        starts = {"count": count, "first_at_us": at, "spacing_us": 10**6, "ask_again_ms": 10}
        given = {"version": version, "share": None, "starts": starts, "at_us": at}
        sent, self.now = self.now, self.now + took
        self.throttle.adopt({"q": {**given, "lapse_seconds": 60, "report_in_ms": 3000}}, sent)

    def starts_at(self, now):
        self.now = now
        return self.throttle.start("q")


def test_a_start_time_is_used_once_never_early_and_never_over_100_ms_late():
    timed = Timed()
    timed.answer(count=3)
    tries = [50.0, 50.01, 50.99, 51.11, 52.09, 52.095]
    assert [timed.starts_at(now) for now in tries] == [True, False, False, False, True, False]


def test_a_start_time_is_not_made_fresh_by_an_answer_that_was_slow():
    timed = Timed()
    timed.answer(count=1, took=0.5)
    assert not timed.starts_at(50.5)


def test_a_clock_that_jumps_is_followed():
    timed = Timed()
    timed.answer(), timed.answer(count=1, deck_seconds=1000)
    assert timed.starts_at(50.05)


def test_start_times_of_an_old_rate_are_discarded():
    timed = Timed()
    timed.answer(count=1), timed.answer(version=2)
    assert not timed.starts_at(50.0)


def test_a_limit_is_not_confirmed_while_the_engine_may_start_work_without_asking():
    timed, queues = Timed(), {"q": {"running": 0}}
    timed.answer()
    timed.throttle.ask(queues, throttled=[])
    assert queues["q"]["limits"]["version"] is None and not timed.throttle.has_news([])
    assert timed.throttle.has_news(["q"])


class Busy:
    """One thread that runs 20 ms tasks for as long as it has work."""

    def __init__(self, deck, record):
        self.record, self.work, self.done, self.running = record, True, 0, 0
        self.gate = Gate("rq", self, deck.settings, enforces=(MAX_WORKERS, RATE_LIMIT))
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.gate.start(), self.thread.start()

    def _run(self):
        while not self.stopping.is_set():
            if self.work and self.gate.throttle.start("q"):
                self.running = 1
                self.record.append(1), time.sleep(0.02), self.record.append(-1)
                self.running, self.done = 0, self.done + 1
                self.gate.throttle.ended("q")
            else:
                time.sleep(0.005)

    def close(self):
        self.stopping.set(), self.thread.join(30), self.gate.close()

    def queues(self):
        return ["q"]

    def status(self, queue):
        return Status(stopped=True, running=self.running)

    def backlog(self, queue):
        return 1


@pytest.mark.slow
def test_real_gates_keep_to_a_new_cap_through_a_restart_and_pass_it_on(deck, request):
    record, fleet = [], []
    request.addfinalizer(lambda: [each.close() for each in fleet])
    fleet += [Busy(deck, record) for _ in range(3)]
    set_limits(operator, target("q"), {"max_workers": 1})
    wait_until(lambda: state("q").limit_progress.in_force)
    confirmed = len(record)

    deck.kill(), deck.start()
    for worker in fleet:
        for each in fleet:
            each.work = each is worker
        enough = worker.done + 3
        wait_until(lambda worker=worker, enough=enough: worker.done >= enough)
    running = [sum(record[: n + 1]) for n in range(confirmed, len(record)) if record[n] == 1]
    assert max(running) == 1

    set_limits(operator, target("q"), {"max_workers": None})
    wait_until(lambda: not any(each.gate.throttle.limited("q") for each in fleet))
    set_limits(operator, target("q"), {"rate_limit": 10, "rate_period_seconds": 1})
    wait_until(lambda: state("q").limit_progress.in_force)
    enough = fleet[-1].done + 3
    wait_until(lambda: fleet[-1].done >= enough)
    for each in fleet:
        each.close()
    assert not Share.objects.exists()


@pytest.mark.slow
def test_a_gate_has_the_limit_of_a_gentle_resume_before_it_sees_the_pause_end(
    deck, request, monkeypatch
):
    deck.pause("q")
    worker, seen, adopt = Busy(deck, []), [], Throttle.adopt
    request.addfinalizer(worker.close)

    def look_first(self, limits, sent):
        if limits:
            seen.append(worker.gate.held("q"))
        adopt(self, limits, sent)

    monkeypatch.setattr(Throttle, "adopt", look_first)
    deck.resume("q", limits={"max_workers": 1})
    wait_until(lambda: worker.done and seen)
    assert seen[0]
