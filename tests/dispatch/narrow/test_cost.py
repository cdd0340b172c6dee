"""Once held jobs are set aside, no step reads them again."""

import pytest

from queues.controls.pauses import pause, resume
from queues.db.queries import rows
from queues.db.targets import Target
from queues.sweep import steps
from tests.support.claims import limit, ready, set_aside
from tests.support.deck import add_jobs, operator, state, succeed, take
from tests.support.plans import forget_plans, rows_read

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("analysed", [False, True])
@pytest.mark.parametrize("in_group", [{}, {"group": "shared", "group_limit": 3}], ids=len)
@pytest.mark.parametrize("how", ["paused", "limited"])
def test_a_backlog_that_waits_for_an_operator_is_not_read(no_statistics, how, in_group, analysed):
    target = Target("default", task="vendor")
    add_jobs(12_000, task="vendor", **in_group)
    if how == "paused":
        pause(operator, target)
    else:
        limit(1, task="vendor")
        assert len(take(5)) == 1
    if analysed:
        rows("ANALYZE deck_job")
    forget_plans()
    steps.run_all()
    assert len(set_aside()) >= 11_998

    def each_step():
        add_jobs(2, **(in_group if how == "paused" else {}))
        assert ready(most=5) == 2
        yield "readiness"
        leases = take(5)
        assert len(leases) == 2
        yield "claim"
        succeed(*leases)
        yield "finish"
        assert state().narrow_wait_seconds or in_group
        yield "the queue's state"
        if how == "paused":
            resume(operator, target)
        else:
            limit(4, task="vendor")
        assert take(2)
        yield "the claim after that"

    read, before = {}, rows_read()
    for step in each_step():
        read[step], before = rows_read() - before, rows_read()
    assert max(read.values()) < 150, read


def test_readiness_leaves_the_search_behind_a_long_held_backlog_to_a_claim(no_statistics):
    add_jobs(12_000, task="vendor")
    pause(operator, Target("default", task="vendor"))
    before = rows_read()
    assert ready(most=1) == 1
    assert rows_read() - before < 5100
    assert (take(), take(), ready(most=1)) == ([], [], 0)
