"""Dividing a cap, one report at a time."""

import pytest

from queues.controls.workers import forget_worker
from queues.db.queries import rows
from queues.dispatch import shares
from queues.models import Engine, Share, Sweep
from queues.sweep import recovery, steps
from tests.dispatch.shares.fleet import limit
from tests.support.deck import add_jobs, backdate, operator, state, succeed, take
from tests.support.visitor import add_worker


def dues():
    return [share.due for share in Share.objects.order_by("worker")]


@pytest.mark.parametrize(
    ("cap", "wanted", "expected"),
    [(10, [1, 2, 3], [1, 2, 3]), (10, [2, 9, 50], [2, 4, 4]), (3, [0, 5, 5, 5], [0, 1, 1, 1])],
)
def test_a_cap_is_divided_evenly_among_those_who_want_it(gate, cap, wanted, expected):
    limit(max_workers=cap)
    for number, each in enumerate(wanted):
        gate(f"w{number}").share(each)
    assert dues() == expected


def test_a_share_moves_only_once_its_holder_has_given_it_up_and_its_tasks_have_ended(one, two):
    limit(max_workers=4)
    assert (one.share(4), two.share(4)) == (4, 0)
    assert one.has_news and not two.has_news
    assert (one.share(4, has=4, running=4), two.share(4)) == (2, 0)
    assert (one.share(4, has=2, running=3), two.has_news, two.share(4)) == (2, True, 1)
    assert (one.share(4, has=2, running=2), two.share(4, has=1)) == (2, 2)
    assert not one.has_news and not two.has_news


def test_a_repeated_report_does_not_free_what_its_first_answer_gave(one, two):
    limit(max_workers=4)
    assert (one.share(4), two.share(4)) == (4, 0)
    assert one.answer()["default"]["share"] == 2  # The gate may have taken either answer.
    assert two.share(4) == 0


def test_a_report_that_was_overtaken_frees_nothing(one, two):
    limit(max_workers=4)
    one.store(share_wanted=0)
    assert one.share(4) == 4
    assert (one.answer(sequence=1), two.share(4)) == (None, 0)


def test_gates_and_decks_own_jobs_share_one_cap_and_each_side_gets_half(one):
    limit(max_workers=4), add_worker(slots=10), add_jobs(20)
    leases = take(10)
    assert (len(leases), one.share(4)) == (4, 0)
    succeed(*leases)
    assert len(take(10)) == 2  # The other two are kept for the gate.
    assert (one.has_news, one.share(4), take(10)) == (True, 2, [])
    assert one.share(0) == 0 and len(take(10)) == 2


def test_a_gate_that_has_the_whole_cap_makes_room_for_decks_own_jobs(one):
    limit(max_workers=4), add_jobs(20)
    assert one.share(4) == 4  # No worker could take those jobs.
    add_worker(slots=1)
    assert (one.share(4, has=4), take(10)) == (3, [])
    assert (one.share(4, has=3), len(take(10))) == (3, 1)


def test_a_cap_of_one_comes_to_every_worker_and_to_decks_own_jobs(gate, clock):
    limit(max_workers=1), add_worker(slots=1), add_jobs()
    fleet, seen = [gate(f"w{number}") for number in range(3)], set()
    clock.at = clock.at.replace(2100, 1, 1, 0, 0, 0)  # The draws are then always the same.
    for each in fleet:
        each.store(share_wanted=1)
    while len(seen) < 4 and clock.at.minute < 2:
        for each in fleet:
            each.answer()
        seen.add(tuple(dues()))
        clock.advance(3)
    assert seen == {(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)}


def test_a_new_cap_counts_what_gates_were_already_running(one, two):
    one.store(running=3), two.store()
    limit(max_workers=4), add_jobs(5)
    assert len(take(5)) == 1
    assert two.share(4) == 0


def test_a_new_cap_is_not_in_force_while_a_share_ignores_what_another_had_started(one, two):
    one.store(), two.store()
    limit(max_workers=4)
    assert one.share(4) == 4
    assert [gate.worker.name for gate in state().limit_progress.unconfirmed] == ["two"]
    assert two.share(3, running=3) == 0 and not state().limit_progress.in_force
    assert one.share(4, has=4) == 1 and not state().limit_progress.in_force
    assert one.share(4, has=1) == 1 and state().limit_progress.in_force


def test_a_lowered_cap_is_confirmed_by_each_worker_while_its_tasks_finish(one, two):
    limit(max_workers=4)
    one.share(2), two.share(2)
    limit(max_workers=1)
    assert one.has_news and state().summary == "Limiting, 0 of 2 workers confirmed"
    assert one.share(2, has=2, running=2, confirmed=False) == 0
    one.share(2, running=2)
    assert state().summary == "Limiting, 1 of 2 workers confirmed"
    two.share(2, running=2)
    assert (state().summary, state().against_cap) == ("Active", "(cap 1)")


def test_a_cap_that_was_lifted_and_set_again_must_be_confirmed_again(one):
    limit(max_workers=4)
    one.share(4)
    limit(max_workers=None)
    assert one.has_news and one.report() is None and not one.has_news
    limit(max_workers=4)
    assert one.has_news and not state().limit_progress.in_force


def test_a_gate_is_told_only_of_the_limits_that_it_enforces(gate):
    limit(max_workers=1), add_jobs()
    kafka = gate("kafka", engine=Engine.KAFKA, enforces=["rate_limit"])
    assert kafka.report(running=5) is None
    limit(rate_limit=1, rate_period_seconds=1)
    assert kafka.report(running=5, share_wanted=5)["share"] is None and len(take()) == 1


def test_nothing_more_is_kept_for_a_silent_worker_than_it_has(one, two, clock):
    limit(max_workers=4)
    one.share(1), two.share(3), one.share(4, has=1)
    assert dues() == [2, 2]
    clock.advance(6)
    assert two.share(4, has=3) == 3


def sweep():
    steps.run_step(steps.Step("zombies", 0, recovery.recover_zombies))


@pytest.fixture
def lapsed(one, clock):
    """A share whose time is up, on a database that has been running for all of it."""
    [(up,)] = rows("SELECT extract(epoch FROM now() - pg_postmaster_start_time())::float8")
    clock.at = None
    limit(max_workers=1, zombie_timeout_seconds=60)
    assert one.share(1) == 1
    sweep()
    assert Share.objects.exists()
    backdate("deck_share", up / 2, "seen_at"), backdate("deck_share", 61, "lapses_at")
    Sweep.objects.all().delete()


def test_a_silent_workers_share_comes_back_after_the_zombie_timeout(lapsed, two):
    assert two.share(1) == 0
    sweep()
    assert two.share(1) == 1


def test_a_share_does_not_lapse_because_deck_was_down(lapsed):
    steps.run_step(steps.SERVING), backdate("deck_sweep", 70, "ran_at")
    Share.objects.update(seen_at=Sweep.objects.get().ran_at, lapse_seconds=0)
    sweep()
    assert Share.objects.exists()  # It is down still.
    Share.objects.update(lapse_seconds=60, seen_at=rows("SELECT now()")[0][0])
    steps.run_step(steps.SERVING), sweep()
    assert Share.objects.exists()  # The worker gets a whole timeout to say what it runs.
    backdate("deck_sweep", 61, "gap_began_at", "gap_ended_at"), sweep()
    assert not Share.objects.exists()


def test_a_lowered_zombie_timeout_does_not_shorten_a_share_that_was_given(one):
    limit(max_workers=1)
    one.share(1)
    lapses_at = Share.objects.get().lapses_at
    limit(zombie_timeout_seconds=5)
    assert one.report(share=1, share_wanted=1)["lapse_seconds"] == 5  # This answer may be lost.
    assert Share.objects.get().lapses_at == lapses_at


def test_a_forgotten_worker_keeps_its_share_and_one_that_says_goodbye_does_not(one, two):
    limit(max_workers=2)
    one.share(2), backdate("deck_worker", 60, "last_seen_at")
    forget_worker(operator, "default", "one")
    assert two.share(2) == 0
    shares.give_up("default", "one")
    assert two.share(2) == 2
