"""Each race is staged on two connections. `blocked` fails if the second side does not wait."""

from contextlib import contextmanager

import pytest

from queues.db.queries import rows
from queues.db.version import VERSION
from queues.dispatch import shares
from queues.models import Share
from tests.dispatch.shares.fleet import QUEUE, limit
from tests.support.deck import add_jobs, take
from tests.support.races import blocked, connect, in_thread, uncommitted, uncommitted_claim

LIMITS = {"cap": {"max_workers": 1}, "rate": {"rate_limit": 1, "rate_period_seconds": 3600}}
WANTS = {"share_wanted": 1, "starts_wanted": 1}


@pytest.fixture(params=LIMITS)
def limited(request, clock):
    clock.at = None
    limit(**LIMITS[request.param])


def given(answer):
    return answer["starts"]["count"] if answer["starts"] else answer["share"]


@contextmanager
def uncommitted_answer(gate):
    gate.store(**WANTS)
    params = {"namespace": "default", "queue": QUEUE, "name": gate.name, "at": None}
    params |= {"sequence": gate.sequence, "timeout": 300, "version": VERSION}
    with connect() as other:
        yield other.execute(shares.SHARE_OUT, params).fetchone()[0]


def test_two_gates_are_not_both_given_the_last_start(limited, one, two):
    two.store(**WANTS)
    with uncommitted_answer(one) as first:
        second = blocked(two.answer)
    assert (given(first), given(second.result(30)[QUEUE])) == (1, 0)


def test_a_claim_waits_for_a_gates_answer_and_counts_it(limited, one):
    add_jobs()
    with uncommitted_answer(one) as answer:
        claiming = blocked(take)
    assert (given(answer), claiming.result(30)) == (1, [])


def test_a_gates_answer_waits_for_a_claim_and_counts_it(limited, one):
    add_jobs(), one.store(**WANTS)
    with uncommitted_claim() as status:
        answering = blocked(one.answer)
    assert (status, given(answering.result(30)[QUEUE])) == ("leased", 0)


def test_an_answer_that_waited_for_a_lowered_cap_keeps_to_it(one):
    limit(max_workers=5), one.store(share_wanted=5)
    with uncommitted(limit, max_workers=2):
        answering = blocked(one.answer)
    assert answering.result(30)[QUEUE]["share"] == 2


def test_a_report_that_is_overtaken_while_it_waits_for_the_lock_changes_nothing(one):
    limit(max_workers=5), one.share(5), one.store(share_wanted=0)
    with uncommitted_claim():
        answering = blocked(one.answer, one.sequence)
        one.store(share=5, share_wanted=5)
    assert (answering.result(30), Share.objects.get().taken) == (None, 5)


def test_a_report_on_a_queue_with_no_limit_waits_for_no_lock(one):
    one.store(**WANTS)
    with uncommitted(rows, "SELECT deck_lock('default', 'default', true)"):
        assert in_thread(one.answer).result(30) == {}
