import random
from collections import Counter

import pytest
from django.db import transaction
from django.db.models import Sum

from queues.controls.limits import set_limits
from queues.models import CountChange, FinishedJob, Job, Minute, Queue
from queues.reports import verdict
from queues.reports.queues import overview
from queues.reports.recent import recent
from queues.sweep import steps
from tests.support.deck import (
    add_jobs,
    admin,
    backdate,
    fail,
    operator,
    state,
    succeed,
    take,
    target,
)


@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_a_real_count_after_any_steps(seed):
    chance = random.Random(seed)
    set_limits(operator, target("a"), {"max_attempts": 2})
    held = []

    def rolled_back(queue):
        with transaction.atomic():
            add_jobs(3, queue)
            transaction.set_rollback(True)

    moves = [
        lambda queue: add_jobs(chance.randint(1, 6), queue),
        lambda queue: add_jobs(1, queue, run_after="2999-01-01T00:00Z"),
        lambda queue: held.extend(take(chance.randint(1, 4), queue)),
        lambda queue: succeed(*chance.sample(held, len(held) // 3)),
        lambda queue: fail(*chance.sample(held, len(held) // 3)),
        lambda queue: backdate("deck_job", 5, "ready_at"),
        lambda queue: backdate("deck_finished_job", 4 * 86400, "finished_at"),
        lambda queue: steps.run_all(),
        rolled_back,
    ]
    for _ in range(80):
        chance.choice(moves)(chance.choice("ab"))
        real = Counter(
            pair
            for model in (Job, FinishedJob)
            for pair in model.objects.values_list("queue", "state")
        )
        shown = {
            (queue.name, name): count
            for queue in overview(admin, "default").queues
            for name, count in queue.counts.items()
            if count
        }
        assert shown == real


def test_the_sweep_folds_changes_into_minutes_and_gives_the_queue_its_row():
    add_jobs(5)
    backdate("deck_job", 90, "ready_at")
    succeed(*take(2))
    fail(*take())
    assert not Queue.objects.exists()
    steps.run_all()
    totals = Minute.objects.aggregate(*map(Sum, ("succeeded", "failed", "waiting")))
    assert list(totals.values()) == [2, 1, 2]
    assert (CountChange.objects.count(), Queue.objects.get().name) == (0, "default")
    assert 90 <= state().oldest_wait_seconds < 200


def test_a_queue_is_failing_while_its_failed_attempts_are_still_being_retried():
    set_limits(operator, target(), {"max_attempts": 5})
    add_jobs(3)
    add_jobs(4, run_after="2999-01-01T00:00Z")
    fail(*take(3))
    steps.run_all()
    lately = recent(admin, target(), state().at)["default"]
    assert (lately.failed, state().counts["failed"]) == (3, 0)
    assert verdict.Finding.FAILING in verdict.findings(state(), lately)
