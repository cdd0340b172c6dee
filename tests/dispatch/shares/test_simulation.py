"""The whole protocol, judged from the simulated tasks' own record."""

from itertools import pairwise

import pytest

from queues.models import Share
from tests.dispatch.shares.fleet import Fleet, by_worker, limit, most_at_once, most_within
from tests.support.deck import add_jobs, state, succeed, take


@pytest.mark.parametrize(("seed", "cap"), [(1, 1), (2, 5)])
def test_no_lost_repeated_or_late_message_breaks_a_cap_shared_with_decks_own_jobs(seed, cap):
    limit(max_workers=cap), add_jobs(200)
    fleet, leases, own = Fleet(seed, trouble=0.15), [], []
    workers = fleet.add(4, slots=3, seconds=0.3, backlog=0)

    def vary():
        fleet.random.choice(workers).backlog += fleet.random.randint(1, 4)
        if leases:
            succeed(leases.pop())
        elif fleet.random.random() < 0.5:
            leases.extend(take())
            own.extend(leases)
        fleet.elsewhere = len(leases)
        assert fleet.running <= cap
        fleet.later(0.4, vary)

    vary()
    starts = fleet.run(25)
    assert most_at_once(starts) == cap and len(by_worker(starts)) > 2 and own


def test_no_lost_repeated_or_late_message_breaks_a_rate():
    limit(rate_limit=20, rate_period_seconds=1)
    fleet = Fleet(3, trouble=0.15)
    fleet.add(3, seconds=0.02)
    assert 15 <= most_within(fleet.run(10), 0.9) <= 20


def test_a_new_cap_holds_from_the_moment_that_it_is_called_in_force():
    fleet, confirmed = Fleet(4, trouble=0.15), []
    fleet.add(3, seconds=1.5)
    fleet.run(2.5), limit(max_workers=5), fleet.notify()

    def look():
        if not confirmed and state().limit_progress.in_force:
            confirmed.append(len(fleet.starts))

    fleet.after_each_answer = look
    fleet.run(12)
    assert most_at_once(fleet.starts) == 12 and most_at_once(fleet.starts[confirmed[0] :]) == 5


@pytest.mark.parametrize(("cap", "workers", "slots"), [(1, 10, 1), (5, 3, 4)])
def test_a_busy_queue_reaches_its_cap_with_short_tasks(cap, workers, slots):
    limit(max_workers=cap)
    fleet = Fleet(5, latency=0.02)
    fleet.add(workers, slots=slots), fleet.run(1)
    starts = fleet.run(9)
    assert len(starts) >= 0.9 * cap * 90 and most_at_once(starts) == cap
    assert len(by_worker(starts)) > 1


@pytest.mark.parametrize(
    ("rate", "workers", "slots", "seconds", "latency"),
    [(5, 3, 1, 0.1, 0.01), (20, 3, 4, 0.01, 0.1), (3000, 3, 4, 0.002, 0.01)],
    ids=["slow", "far from Deck", "fast"],
)
def test_a_busy_queue_reaches_its_rate_and_no_worker_is_left_out(
    rate, workers, slots, seconds, latency
):
    limit(rate_limit=rate, rate_period_seconds=1)
    fleet = Fleet(6, latency=latency)
    fleet.add(workers, slots=slots, seconds=seconds), fleet.run(1.5)
    starts = fleet.run(3)
    assert len(starts) >= 0.9 * rate * 3 and most_within(starts, 0.9) <= rate
    assert min(by_worker(starts)[each.name] for each in fleet.workers) >= len(starts) / workers / 2


def test_an_idle_workers_share_moves_within_a_second():
    limit(max_workers=1)
    fleet = Fleet(7, latency=0.02)
    [first], [second] = fleet.add(backlog=5), fleet.add(backlog=0)
    fleet.run(0.4)
    second.backlog = 1
    starts = fleet.run(3)
    gaps = [after[0] - before[0] for before, after in pairwise(starts)]
    assert (first.backlog, second.backlog) == (0, 0) and max(gaps) < 1


def test_a_worker_that_is_cut_off_stops_before_its_share_lapses_at_deck():
    limit(max_workers=2, zombie_timeout_seconds=5)
    fleet = Fleet(8)
    [worker] = fleet.add()
    assert len(fleet.run(12)) > 200  # It renews in time.
    worker.cut_off = True
    last = fleet.run(10)[-1][0]
    assert 15 < last < (Share.objects.get().lapses_at - fleet.epoch).total_seconds()
    worker.cut_off = False
    assert fleet.run(2)


@pytest.mark.parametrize(
    "limits", [{"max_workers": 2}, {"rate_limit": 9, "rate_period_seconds": 1}]
)
def test_a_pause_wins_and_saves_nothing_up(limits):
    limit(**limits)
    fleet = Fleet(9)
    [worker] = fleet.add()
    before = most_within(fleet.run(2), 0.5)
    worker.held = True
    assert fleet.run(3) == [] and Share.objects.get().taken == 0
    worker.held = False
    assert 0 < len(fleet.run(0.5)) <= before


def test_a_queue_with_no_limit_costs_no_request_per_message():
    fleet = Fleet(10)
    fleet.add(seconds=0.01)
    assert len(fleet.run(5)) > 1000 and fleet.requests == 2
