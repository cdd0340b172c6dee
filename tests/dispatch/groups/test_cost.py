"""A claim's work does not grow with a group's backlog, or with the number of groups."""

import json

import pytest
from django.db import connection

from queues.db.queries import rows
from queues.dispatch import claim
from queues.dispatch.groups import waits_for_group
from queues.models import Job
from queues.sweep import groups
from tests.support.claims import add_in_group as add
from tests.support.claims import ids, ready, set_aside
from tests.support.deck import (
    add_jobs,
    fail,
    succeed,
    take,
)
from tests.support.plans import forget_plans, rows_read
from tests.support.races import uncommitted_claim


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
