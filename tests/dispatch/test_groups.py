"""A group's limit holds across queues, keeps the group's order, and delays no other job."""

import json
from datetime import timedelta
from random import Random

import pytest
from django.db import connection, transaction

from queues.controls.jobs import cancel_job
from queues.controls.pauses import pause
from queues.db.queries import now, rows
from queues.dispatch import claim, finish, wakeups, workers
from queues.dispatch.groups import waits_for_group
from queues.models import Engine, FinishedJob, Job, Namespace
from queues.repairs import job_actions
from queues.sweep import groups, recovery, steps
from tests.support import wait_until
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
from tests.support.plans import forget_plans, rows_read
from tests.support.races import blocked, connect, in_thread, uncommitted, uncommitted_claim


def add(count=1, group="a", limit=1, **fields):
    return add_jobs(count, group=group, group_limit=limit, **fields)


def ids(leases):
    return [lease.id for lease in leases]


def set_aside():
    return list(Job.objects.filter(aside=True).order_by("id").values_list("id", flat=True))


def ready(**want):
    asked = {"namespace": "default", "queue": "default", "engine": "django", "most": 100}
    return wakeups.readiness([asked | want])[0].jobs


def succeed_in_transaction(lease):
    return finish.finish_locked([{"id": lease.id, "attempt": lease.attempt, "result": "1"}])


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


def test_a_claim_of_another_queue_skips_a_group_that_is_being_claimed():
    add()
    add(queue="other")
    free = add(queue="other", group="b")
    with uncommitted_claim() as status:
        assert status == "leased"
        assert ids(take(9, "other")) == free
    assert not take(9, "other")


def test_a_claim_of_jobs_that_run_alone_skips_it_too():
    add(), add(queue="other")
    Job.objects.update(alone=True)
    with uncommitted_claim(alone=True) as status:
        assert (status, take(9, "other", alone=True)) == ("leased", [])


@pytest.mark.parametrize("first_state", ["waiting", "scheduled"])
def test_no_job_passes_one_that_another_transaction_has_locked(first_state):
    first, _ = add(2)
    Job.objects.filter(id=first).update(state=first_state)
    with connect() as other:
        other.execute("SELECT FROM deck_job WHERE id = %s FOR UPDATE", [first])
        assert not take(9)
    assert ids(take(9)) == [first]


def test_a_finish_waits_for_a_claim_that_is_setting_the_next_job_aside():
    add()
    [lease], second = take(), add()
    with uncommitted_claim() as status:
        assert status == "empty"
        finishing = blocked(succeed, lease)
    finishing.result(30)
    assert ids(take()) == second


def test_a_claim_sets_nothing_aside_behind_a_job_that_is_finishing():
    add()
    [lease], second = take(), add()
    with uncommitted(succeed_in_transaction, lease):
        assert not take()
    assert ids(take()) == second


def add_job_behind_a_running_one():
    """A claim that sets it aside waits there for anyone who has locked the table."""
    add(group="busy", queue="other")
    take(queue="other")
    add(group="busy")


def test_a_job_that_is_committed_in_the_middle_of_a_claim_adds_no_slot():
    first = add(limit=2)
    add_job_behind_a_running_one()
    add(2, "busy")
    with transaction.atomic():
        late = add(limit=2)
        in_thread(add, limit=2).result(30)
        rows("LOCK deck_job IN SHARE MODE")
        claiming = blocked(take, 3)
    assert ids(claiming.result(30)) == first + late


def test_a_deadline_that_passes_in_the_middle_of_a_claim_adds_no_slot():
    [first] = add()
    add_job_behind_a_running_one()
    add()
    Job.objects.filter(id=first).update(overdue_at=(deadline := now() + timedelta(seconds=1)))
    with transaction.atomic():
        rows("LOCK deck_job IN SHARE MODE")
        claiming = blocked(take, 3)
        wait_until(lambda: now() > deadline)
    assert len(claiming.result(30)) == 1


def test_nor_does_it_for_jobs_that_run_alone():
    add()
    take()
    add(options={"schedule_to_start": 600})
    Job.objects.update(alone=True)
    backdate("deck_job", 601, "ready_at", "overdue_at")
    admits = "SELECT deck_group_admits(job, ready_at) FROM deck_job job WHERE state = 'waiting'"
    assert rows(admits) == [(False,)]


@pytest.mark.parametrize("finder", ["sweep", "claim"])
def test_a_slot_that_two_finishes_both_missed_is_filled(finder):
    added = add(4, limit=2)
    one, other = take(9)
    with uncommitted(succeed_in_transaction, one):
        succeed(other)
    assert set_aside() == added[3:]
    if finder == "sweep":
        steps.run_all()
        assert ids(take(9)) == added[2:]
    else:
        assert ids(take(9) + take(9)) == added[2:]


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


@pytest.mark.slow
@pytest.mark.parametrize("analysed", ["never", "when empty", "when full", "when set aside"])
def test_neither_a_huge_group_nor_many_busy_ones_are_read_again(no_statistics, analysed):
    def analyse(when):
        if analysed == when:
            rows("ANALYZE deck_job")

    def each_step(huge):
        add(2, "new")
        assert ready(most=2) == 2
        yield "readiness"
        leases = take(5)
        yield "claim"
        succeed(huge, *leases)
        yield "finish"
        leases = take(5)
        assert len(leases) == 2
        yield "next claim"
        fail(*leases)
        yield "fail"
        assert waits_for_group(last)
        yield "the job's page"

    forget_plans()
    analyse("when empty")
    last = add(4, "huge")[-1]
    list(each_step(*take(5)))  # A function keeps the plans of its first call.
    Job.objects.all().delete()
    last = add(6000, "huge")[-1]
    small = [{"queue": "default", "task": "t", "group": n, "group_limit": 1} for n in range(300)]
    series = [kind | {"payloads": "1\x1e1", "nonces": "{1,1}"} for kind in small]
    rows("SELECT deck_enqueue_many('default', 'django', %s, '[]')", [json.dumps(series)])
    analyse("when full")
    before = rows_read()
    huge, *others = take(500)
    assert len(others) == 300
    assert rows_read() - before < 8 * 6600
    assert len(set_aside()) == 5000
    assert not take(500)
    analyse("when set aside")

    read, before = {}, rows_read()
    for step in each_step(huge):
        read[step], before = rows_read() - before, rows_read()
    assert max(read.values()) < 100, read
    groups.advance()
    assert rows_read() - before < 5 * 301


@pytest.mark.slow
def test_ten_thousand_groups_cost_a_claim_no_more_than_a_few(no_statistics):
    kinds = [{"queue": "default", "task": "t", "group": n, "group_limit": 1} for n in range(10_000)]
    series = [kind | {"payloads": "1\x1e1", "nonces": "{1,1}"} for kind in kinds]
    rows("SELECT deck_enqueue_many('default', 'django', %s, '[]')", [json.dumps(series)])
    forget_plans()
    for _ in range(3):
        before = rows_read()
        leases = take(20)
        assert rows_read() - before < 20 * 30
        assert len({job.group for job in Job.objects.filter(id__in=ids(leases))}) == 20
        before = rows_read()
        succeed(*leases)
        assert rows_read() - before < 20 * 30


def test_a_pause_need_not_wait_while_a_claim_passes_every_busy_group(monkeypatch):
    kinds = [{"queue": "default", "task": "t", "group": n, "group_limit": 1} for n in range(1100)]
    series = json.dumps([kind | {"payloads": "1", "nonces": "{1}"} for kind in kinds])
    rows("SELECT deck_enqueue_many('default', 'django', %s, '[]')", [series])
    assert len(take(1100)) == 1100
    rows("SELECT deck_enqueue_many('default', 'django', %s, '[]')", [series])
    last = add_jobs(1)

    commit, set_aside_at_each_commit = claim.commit_at_once, []

    def watched(*arguments, **options):
        answer = commit(*arguments, **options)
        set_aside_at_each_commit.append(len(set_aside()))
        return answer

    monkeypatch.setattr(claim, "commit_at_once", watched)
    assert ids(take(1)) == last
    assert set_aside_at_each_commit == [500, 1000, 1100]


def test_a_job_with_no_group_takes_no_lock_and_adds_no_index_entry():
    def entries():
        return rows(
            "SELECT pg_relation_size('deck_job_group') + pg_relation_size('deck_job_unique')"
        )

    rows("TRUNCATE deck_job")
    before = entries()
    add_jobs(5)
    with uncommitted_claim(slots=5):
        [(locks,)] = rows(
            "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database "
            "WHERE locktype = 'advisory' AND datname = %s",
            [connection.settings_dict["NAME"]],
        )
    assert (locks, entries()) == (3, before)  # The request, the namespace and the queue.
