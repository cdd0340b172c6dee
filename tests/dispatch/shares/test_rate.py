"""Dividing a rate, one report at a time."""

from datetime import timedelta

from queues.db.queries import now
from queues.dispatch import gates
from queues.models import Queue
from tests.dispatch.shares.fleet import limit
from tests.support.deck import add_jobs, backdate, take
from tests.support.visitor import add_worker

HOUR = 3600


def test_start_times_follow_on_from_the_last_and_reach_only_a_little_ahead(one, two):
    limit(rate_limit=10, rate_period_seconds=1)
    first, second = one.starts(50), two.starts(50)
    assert (first["count"], second["count"], first["spacing_us"]) == (2, 2, 100_000)
    assert second["first_at_us"] == first["first_at_us"] + 200_000
    refused = one.starts(50, last_start_us=first["first_at_us"] + 100_000)
    assert (refused["count"], refused["ask_again_ms"]) == (0, 160)


def test_at_one_an_hour_the_worker_that_has_waited_longest_goes_next(one, two, clock):
    limit(rate_limit=1, rate_period_seconds=HOUR)
    used = {"last_start_us": one.starts(1)["first_at_us"]}
    clock.advance(HOUR - 2)
    assert two.starts(1)["count"] == 0
    clock.advance(1.8)
    assert one.starts(1, **used)["count"] == 0
    given = two.starts(1)
    assert (given["count"], given["first_at_us"]) == (1, used["last_start_us"] + HOUR * 10**6)


def test_a_start_time_that_never_arrived_does_not_cost_an_hour(one, two, clock):
    limit(rate_limit=1, rate_period_seconds=HOUR)
    lost = one.starts(1)
    clock.advance(1)
    assert one.answer()["default"]["starts"]["count"] == 0  # The first answer may yet be used.
    assert two.starts(1)["count"] == 0
    one.starts(0)
    assert two.starts(1)["first_at_us"] == lost["first_at_us"] + 10**6


def test_gates_and_decks_own_jobs_take_turns_at_one_rate(one, clock):
    def an_hour_passes():
        backdate("Queues", HOUR, "next_start_at")
        backdate("deck_share", HOUR, "starts_from", "starts_until")

    limit(rate_limit=1, rate_period_seconds=HOUR), add_worker(), add_jobs(3)
    clock.at = now()
    assert one.starts(1)["count"] == 1 and take() == []
    an_hour_passes()
    used = {"last_start_us": 2**52}
    assert one.starts(1, **used)["count"] == 0 and len(take()) == 1
    clock.at = Queue.objects.get().next_start_at - timedelta(seconds=0.2)
    assert one.starts(1, **used)["count"] == 1


def test_the_rate_does_not_wait_long_for_a_worker_of_decks_that_does_not_come(one, clock):
    limit(rate_limit=1, rate_period_seconds=60), add_worker(), add_jobs()
    used = {"last_start_us": one.starts(1)["first_at_us"]}
    clock.advance(60.5)
    assert one.starts(1, **used)["count"] == 0
    clock.advance(0.6)
    assert one.starts(1, **used)["count"] == 1


def test_a_report_that_says_nothing_of_limits_gives_no_start_time_back(one, two):
    limit(rate_limit=1, rate_period_seconds=HOUR)
    assert one.starts(1)["count"] == 1
    queues = {"default": {"stopped_for": [], "running": 0, "backlog": 0}}
    gates.report("default", "one", one.engine, 9, queues, enforces=one.enforces), one.answer(9)
    assert two.starts(1)["count"] == 0
