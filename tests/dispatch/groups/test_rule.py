"""A group's limit holds across queues, keeps the group's order, and delays no other job."""

from random import Random

import pytest

from queues.controls.jobs import cancel_job
from queues.controls.pauses import pause
from queues.dispatch import workers
from queues.dispatch.groups import waits_for_group
from queues.models import Engine, FinishedJob, Job, Namespace
from queues.repairs import job_actions
from queues.sweep import groups, recovery, steps
from tests.support.claims import add_in_group as add
from tests.support.claims import ids, ready, set_aside
from tests.support.deck import (
    add_jobs,
    backdate,
    crash,
    fail,
    give_back,
    operator,
    snooze,
    state,
    succeed,
    take,
    target,
)
from tests.support.races import uncommitted


def test_other_jobs_flow_past_a_busy_group_in_claim_order():
    a, b, plain = add(4), add(4, "b", limit=2), add_jobs(2, priority=-1)
    assert ids(take(4)) == [a[0], *b[:2], plain[0]]
    assert ids(take(9)) == plain[1:]
    assert set_aside() == a[1:] + b[2:]
    assert [job for job in a + b + plain if waits_for_group(job)] == set_aside()
    assert (state().counts["waiting"], state().unknown_tasks) == (5, {})
    assert (ready(), ready(despite_limits=True)) == (0, 1)


def test_a_high_limit_does_not_bring_a_groups_jobs_forward():
    first, plain = add(limit=5), add_jobs(2)
    add(3, limit=5)
    assert ids(take(3)) == first + plain


@pytest.mark.parametrize(
    "end", [succeed, fail, crash, lambda lease: snooze(lease, seconds=600)], ids=range(4)
)
@pytest.mark.parametrize("attempts", [1, 2])
def test_however_a_job_ends_the_next_starts_with_no_sweep(end, attempts):
    added = add(3, options={"max_attempts": attempts, "backoff": 600})
    [lease] = take(9)
    end(lease)
    assert (ready(), waits_for_group(added[1])) == (1, False)
    assert ids(take(9)) == [added[1]]


def test_a_job_that_is_given_back_keeps_its_place_and_frees_the_slot_for_other_queues():
    here, there = add(2), add(queue="other")
    [lease] = take(9)
    assert not take(9, "other")
    give_back(lease)
    assert set_aside() == here[1:]
    leases = take(9, "other")
    assert ids(leases) == there
    succeed(*leases)
    assert ids(take(9)) == here[:1]


@pytest.mark.parametrize("how", ["cancelled", "overdue"])
def test_when_the_next_job_ends_unrun_the_one_behind_it_starts(how):
    add()
    [second], third = add(options={"schedule_to_start": 600}), add()
    succeed(*take(9))
    if how == "cancelled":
        cancel_job(operator, "default", second)
    else:
        backdate("deck_job", 601, "overdue_at")
        steps.run_step(steps.Step("overdue", 1, lambda *_: recovery.fail_overdue()))
    assert ids(take(9)) == third


def test_a_paused_queue_keeps_no_slot_from_the_groups_other_queues():
    add(2, queue="first")
    last = add(2, queue="last")
    [lease] = take(9, "first")
    assert not take(9, "last")
    pause(operator, target("first"))
    succeed(lease)
    assert ids(take(9, "last")) == last[:1]


def test_groups_are_shared_by_engines_but_not_by_namespaces():
    Namespace.objects.create(name="other")
    add(), add(namespace="other")
    [http] = add(engine=Engine.HTTP)
    assert not waits_for_group(http)
    assert take() and take(namespace="other")
    assert waits_for_group(http)


def test_each_job_keeps_to_its_own_limit():
    unlimited, two = add_jobs(group="a"), add(2, limit=2)
    add(limit=1)
    three, late = add(limit=9), add_jobs(group="a")
    assert sorted(ids(take(9) + take(9))) == [*unlimited, two[0], *three, *late]


def test_no_job_passes_one_that_only_another_worker_knows():
    workers.register(
        "default", "old", Engine.DJANGO, ["default"], silent_after_seconds=600, tasks=["old"]
    )
    new, old = add(task="new"), add(task="old")
    assert (take(9, worker="old"), ready(worker="old", despite_limits=True)) == ([], 0)
    leases = take(9)
    assert ids(leases) == new
    succeed(*leases)
    assert ids(take(9, worker="old")) == old


def test_jobs_that_run_alone_keep_to_the_limit():
    added = add(2, limit=2, options={"max_attempts": 2, "backoff": 0})
    crash(*take(2))
    Job.objects.update(group_limit=1)
    leases = take(2, alone=True)
    assert ids(leases) == added[:1]
    assert (ready(alone=True), take(alone=True)) == (0, [])
    succeed(*leases)
    assert ids(take(alone=True)) == added[1:]


def test_a_retried_job_keeps_its_group_and_limit():
    add(2)
    fail(*take()), fail(*take())
    failed = map(job_actions.Seen._make, FinishedJob.objects.values_list("id", "attempt", "state"))
    with uncommitted(job_actions.retry, "default", list(failed)):
        pass
    assert len(take(9)) == 1


def test_the_sweep_reaches_every_group_a_batch_at_a_time(monkeypatch):
    monkeypatch.setattr(groups, "BATCH", 2)
    monkeypatch.setattr(groups.Checked, "up_to", ("", ""))
    added = [add(group=group)[0] for group in "abc"]
    Job.objects.update(aside=True)
    groups.advance()
    assert set_aside() == added[2:]
    groups.advance()
    assert (set_aside(), groups.Checked.up_to) == ([], ("", ""))


@pytest.mark.parametrize("seed", range(2))
def test_claims_take_what_a_plain_reading_of_the_rule_takes(seed):
    random, limits = Random(seed), {"a": 1, "b": 1, "c": 3, None: None}
    waiting, running = [], {}
    for _ in range(150):
        queue, step = random.choice("xy"), random.random()
        if step < 0.35:
            group, priority = random.choice(list(limits)), random.choice([0, 0, 1, -1])
            added = add(random.randint(1, 3), group, limits[group], queue=queue, priority=priority)
            waiting += [(-priority, job, queue, group) for job in added]
        elif step < 0.65 and running:
            ended = random.sample(list(running), random.randint(1, len(running)))
            random.choice([succeed, fail])(*ended)
            running = {lease: group for lease, group in running.items() if lease not in ended}
        else:
            slots, expected, busy = random.randint(1, 5), {}, list(running.values())
            for _, job, _, group in sorted(one for one in waiting if one[2] == queue):
                if len(expected) < slots and (group is None or busy.count(group) < limits[group]):
                    expected[job] = group
                    busy.append(group)
            leases = take(slots, queue)
            assert ids(leases) == list(expected)
            running |= {lease: expected[lease.id] for lease in leases}
            waiting = [one for one in waiting if one[1] not in expected]
