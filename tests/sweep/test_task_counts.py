"""The counters by task and by group."""

import random
from collections import Counter
from contextlib import suppress

import pytest
from django.db import transaction

from queues.controls import namespaces
from queues.controls.limits import set_limits
from queues.db.queries import now, rows
from queues.errors import Conflict
from queues.models import CountChange, FinishedJob, Job, NameCount, TaskMinute, TaskTotal
from queues.reports.failures import failures
from queues.reports.tasks import breakdown
from queues.sweep import counts, steps, task_counts
from tests.support.deck import (
    add_jobs,
    admin,
    backdate,
    fail,
    give_back,
    operator,
    snooze,
    state,
    succeed,
    take,
    target,
)
from tests.support.repairs import confirm, failed, preview, succeeded, where

STATES = ["scheduled", "waiting", "running", "failed"]
TASKS = ["mail", "charge", "x" * 254 + "1", "x" * 254 + "2"]


def counted():
    sql = "SELECT * FROM deck_counts_by(%s, 'default', NULL, %s)"
    return {
        (kind, *key): total
        for kind in ("task", "group")
        for *key, total in rows(sql, [kind, STATES])
    }


def real():
    found = Counter()
    for queue, status, task, group in Job.objects.values_list("queue", "state", "task", "group"):
        found["task", queue, status, task, ""] += 1
        if group and status != "scheduled":
            found["group", queue, status, group, ""] += 1
    for job in FinishedJob.objects.filter(state="failed"):
        found["task", job.queue, "failed", job.task, job.error_type] += 1
    return found


def fold():
    with transaction.atomic():
        return counts.fold()


def tasks():
    return {task.name: task for task in breakdown(admin, state()).tasks}


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_the_counters_equal_a_real_count_after_any_steps(seed, monkeypatch):
    monkeypatch.setattr(counts, "BATCH_PARTS", 12)
    chance = random.Random(seed)
    set_limits(operator, target("a"), {"max_attempts": 2})
    leases, ended = [], Counter()

    def enqueue(queue, **fields):
        for _ in range(3):
            group = chance.choice([{}, {"group": "c:1"}, {"group": "c:2", "group_limit": 1}])
            add_jobs(chance.randint(1, 3), queue, task=chance.choice(TASKS), **group, **fields)

    def some():
        chance.shuffle(leases)
        return [leases.pop() for _ in range((len(leases) + 1) // 2)]

    def end(outcome, how, **fields):
        if chosen := some():
            running = Job.objects.filter(id__in=[one.id for one in chosen], cancel_requested=False)
            ended.update((job.task, outcome) for job in running)
            how(*chosen, **fields)

    def repair(action, status, **fields):
        with suppress(Conflict):  # No such job.
            found = preview(action, where(status, task=chance.choice(TASKS)))
            confirm(found, typed_name=found.target_name, **fields)

    def move(queue):
        Job.objects.filter(state="waiting", task=chance.choice(TASKS)).update(queue=queue)

    def rolled_back(queue):
        with transaction.atomic():
            enqueue(queue)
            transaction.set_rollback(True)

    moves = [
        *[enqueue, lambda queue: leases.extend(take(8, queue))] * 3,
        lambda queue: enqueue(queue, run_after="2999-01-01T00:00Z"),
        lambda queue: end("succeeded", succeed),
        *[lambda queue: end("failed", fail, kind=chance.choice(["Timeout", "Declined"]))] * 3,
        lambda queue: snooze(*some(), seconds=chance.choice([0, 60])),
        lambda queue: give_back(*some()),
        lambda queue: repair("retry", "failed"),
        lambda queue: repair("edit", "failed", arguments='{"region": "eu"}'),
        lambda queue: repair("purge", "failed"),
        lambda queue: repair("cancel", "waiting"),
        lambda queue: repair("run_now", "scheduled"),
        lambda queue: backdate("deck_job", 100, "ready_at"),
        lambda queue: backdate("deck_finished_job", 4 * 86400, "finished_at"),
        lambda queue: steps.run_all(),
        lambda queue: fold(),
        move,
        rolled_back,
    ]
    for _ in range(120):
        chance.choice(moves)(chance.choice("ab"))
        assert counted() == real()
        for group in failures(admin, where()).groups:
            jobs = FinishedJob.objects.filter(
                state="failed", queue=group.queue, task=group.task, error_type=group.error_type
            )
            times = sorted(jobs.values_list("finished_at", flat=True))
            assert (group.count, group.first_at, group.last_at) == (len(times), times[0], times[-1])

    steps.run_all()
    fold()
    assert NameCount.objects.count() == len(real())
    attempts = Counter()
    for total in TaskTotal.objects.all():
        attempts[total.task, "succeeded"] += total.succeeded
        attempts[total.task, "failed"] += total.failed
    assert attempts == ended and ended


def test_a_statement_appends_one_row_however_many_groups_and_none_if_no_state_changes():
    rows(
        """INSERT INTO deck_job (namespace, queue, engine, state, task, payload, priority,
            enqueued_at, ready_at, group_name)
        SELECT 'default', 'default', 'django', 'waiting', 't' || n, '{}', 0, now(), now(), 'g' || n
        FROM generate_series(1, 300) n"""
    )
    Job.objects.update(aside=True, aside_for="held")
    assert (CountChange.objects.count(), len(counted())) == (1, 600)


def test_the_largest_groups_are_exact_though_only_a_few_are_read(monkeypatch):
    monkeypatch.setattr("queues.reports.tasks.MOST_GROUPS", 2)
    monkeypatch.setattr("queues.reports.tasks.GROUPS_READ", 3)
    chance = random.Random(0)
    for _ in range(40):
        add_jobs(chance.randint(1, 6), group=f"c:{chance.randrange(8)}")
        if chance.random() < 0.5:
            fold()
        take(chance.choice([1, 1, 6]))
        jobs = Counter(Job.objects.values_list("group", "state"))
        waiting = sorted(
            (n for (_, status), n in jobs.items() if status == "waiting"), reverse=True
        )
        found = breakdown(admin, state())
        assert [group.waiting for group in found.groups] == waiting[:2]
        assert all(jobs[group.name, "running"] == group.running for group in found.groups)
        assert found.groups_not_shown.known == (len(waiting) < 3)


def test_run_time_covers_failed_attempts_too_but_no_snooze():
    set_limits(operator, target(), {"max_attempts": 2})
    add_jobs(3, task="charge")
    good, bad, snoozed = take(3)
    rows(
        "UPDATE deck_job SET started_at = started_at - interval '1000 s' * (id - %s + 1)", [good.id]
    )
    began = now()
    succeed(good), fail(bad), snooze(snoozed, seconds=60)
    fold()
    task = tasks()["charge"]
    assert (task.successes, task.failures) == (1, 1)
    assert 1500 <= task.mean_seconds < 1600 + (now() - began).total_seconds()


def test_a_job_that_fails_unrun_is_failed_but_is_no_attempt():
    add_jobs(task="late", options={"schedule_to_start": 1})
    backdate("deck_job", 60, "ready_at", "overdue_at")
    steps.run_all()
    task = tasks()["late"]
    assert (task.failed, task.attempts, task.mean_seconds) == (1, 0, None)


def test_odd_names_are_bounded_and_then_make_room(monkeypatch):
    monkeypatch.setattr(task_counts, "MOST_PER_QUEUE", 3)
    for batch in ("ab", "cdef", "ag"):
        for name in batch:
            succeeded(task=name)
        fold()
    add_jobs(task="g")
    totals = dict(TaskTotal.objects.values_list("task", "succeeded"))
    assert totals == {"a": 2, "b": 1, "c": 1, "(other)": 4}
    assert [task.attempts_known for task in tasks().values()] == [True, True, True, False, True]

    backdate("deck_task_total", 4000, "last_at"), backdate("deck_task_minute", 4000, "minute")
    succeeded(task="a")
    steps.run_all()
    assert dict(TaskTotal.objects.values_list("task", "succeeded")) == {"a": 3}
    backdate("deck_task_total", 9 * 86400, "last_at"), backdate("deck_task_minute", 4000, "minute")
    steps.run_all()
    assert not TaskTotal.objects.exists() and not TaskMinute.objects.exists()


def test_what_an_earlier_trigger_counted_during_an_upgrade_is_counted_again():
    add_jobs(3, task="mail", group="c:1")
    fold()
    failed(2, task="charge"), take(2)
    CountChange.objects.update(parts=None)
    assert counted() != real()
    steps.run_all()
    assert counted() == real()
    assert not TaskTotal.objects.exists()


def test_a_deleted_namespace_leaves_no_counters():
    namespaces.create_namespace(admin, "old")
    failed(2, namespace="old")
    fold()
    failed(1, namespace="old")
    namespaces.delete_namespace(admin, "old")
    steps.run_all()
    assert not any(model.objects.exists() for model in (NameCount, TaskTotal, TaskMinute))
