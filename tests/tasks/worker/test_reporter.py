"""The reporter is woken once for a batch, and must never sleep through a run's end."""

import sys
import threading
import time
from types import SimpleNamespace

import pytest

from queues.tasks.worker.reporter import Reporter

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
