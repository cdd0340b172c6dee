"""The reporter is woken once for a batch, and must never sleep through a run's end."""

import sys
import threading
import time
from types import SimpleNamespace

import pytest

from queues.dispatch import finish
from queues.tasks.worker.reporter import Reporter
from queues.tasks.worker.runs import Run, Source
from tests.support.breaker import live, set_breaker
from tests.support.deck import add_jobs, take

EACH, PATIENCE = 1000, 60


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("threads", [1, 3])
def test_no_end_is_missed_however_the_threads_interleave(frequent_switches, threads):
    reporter = Reporter(lambda runs: None, lambda runs: None, lambda: None)
    reporter.leased = dict.fromkeys(range(threads))

    def end_runs_in_turn():
        run = SimpleNamespace(report={"result": "1"}, taken=threading.Semaphore(0))
        for _ in range(EACH):
            reporter.end(run)
            run.taken.acquire()

    for _ in range(threads):
        threading.Thread(target=end_runs_in_turn, daemon=True).start()
    taken, give_up_at = 0, time.monotonic() + PATIENCE
    while taken < threads * EACH:
        batch = reporter._next_batch(give_up_at)
        assert time.monotonic() < give_up_at
        taken += len(batch)
        for run in batch:
            run.taken.release()


@pytest.mark.parametrize(("ends", "trips"), [("fsfsfsff", False), ("fssfff", True)])
def test_a_batch_is_judged_in_order_and_before_its_failed_slots_are_filled(ends, trips):
    set_breaker(3)
    add_jobs(len(ends))
    runs = [Run(lease, Source("default", "default"), "worker") for lease in take(len(ends))]
    paused_when_freed = {}
    reporter = Reporter(
        lambda freed: paused_when_freed.update(dict.fromkeys(freed, bool(live()))),
        lambda runs: None,
        lambda: None,
    )
    for run, end in zip(runs, ends, strict=True):
        outcome = {"result": "1"} if end == "s" else {"error": finish.error("Down", "")}
        run._end({"id": run.lease.id, "attempt": 1, **outcome})
        reporter.end(run)
    reporter._report(reporter._next_batch(0))
    assert [paused_when_freed[run] for run in runs] == [trips and end == "f" for end in ends]
