"""When an idle worker tries a claim again."""

from types import SimpleNamespace

from queues.dispatch.claim import Status
from queues.tasks.discovery import Served
from queues.tasks.worker import turns
from tests.support.deck import add_jobs


def test_it_tries_ever_less_often_for_a_job_that_its_claims_do_not_get(monkeypatch):
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(turns, "time", clock)
    worker = turns.Turns([Served("default", "default", ["default"])], 1, "worker", None)
    add_jobs()

    def claims_in(seconds):
        count, until = 0, clock.now + seconds
        while clock.now < until:
            if turn := worker.next(1):
                worker.claimed(turn[0], Status.EMPTY, 1, 0)
                count += 1
            clock.now += worker.seconds_to_next_look() + 1e-6
        return count

    claims_in(3)
    assert 9 <= claims_in(10) <= 11
    worker.wake("default", "default")
    assert claims_in(0.2) >= 3
