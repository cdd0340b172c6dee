"""An operator's limits on a task or a group hold across queues, and delay no other job."""

from random import Random

import pytest
from django.db.models.functions import Now

from queues.controls.pauses import resume
from queues.db.queries import rows
from queues.db.targets import Target
from queues.dispatch import wakeups
from queues.models import Job, NarrowLimit, Trial
from tests.support.claims import add_in_group, ids, limit, pause_group, pause_task, ready
from tests.support.deck import add_jobs, backdate, fail, operator, snooze, succeed, take
from tests.support.races import connect, uncommitted_claim


def advance(group):
    rows("SELECT deck_advance_groups('default', %s)", [[group]])


def test_a_cap_counts_the_tasks_jobs_in_every_queue_and_other_jobs_fill_the_slots():
    limit(2, task="vendor")
    vendor, plain = add_jobs(5, task="vendor"), add_jobs(3)
    elsewhere = add_jobs(2, queue="other", task="vendor")
    leases = take(4)
    assert ids(leases) == vendor[:2] + plain[:2]
    assert (take(9, "other"), ready(queue="other"), ready(queue="other", despite_limits=True)) == (
        [],
        0,
        2,
    )
    succeed(leases[0])
    assert (ready(queue="other"), ids(take(9, "other"))) == (1, elsewhere[:1])
    succeed(leases[1])
    assert ids(take(9)) == [vendor[2], plain[2]]


def test_a_worker_that_stops_when_idle_does_not_wait_for_a_paused_task():
    limit(2, task="vendor")
    pause_task()
    add_jobs(task="vendor")
    assert ready(despite_limits=True) == 0


def test_a_cap_holds_for_jobs_that_run_alone():
    limit(1, task="vendor")
    vendor, plain = add_jobs(2, task="vendor"), add_jobs()
    Job.objects.update(alone=True)
    assert ids(take(2, alone=True)) == vendor[:1] + plain


@pytest.mark.parametrize("kind", [{"max_workers": 1}, {"rate": 1, "per": 3600}], ids=str)
def test_a_claim_of_another_queue_skips_a_task_that_is_being_claimed(kind):
    limit(**kind, task="vendor")
    add_jobs(task="vendor"), add_jobs(queue="other", task="vendor")
    plain = add_jobs(queue="other")
    with uncommitted_claim() as status:
        assert status == "leased"
        assert ids(take(9, "other")) == plain
    assert not take(9, "other")


@pytest.mark.parametrize(
    "end", [succeed, fail, lambda lease: snooze(lease, seconds=600)], ids="sfz"
)
def test_a_freed_slot_wakes_the_queues_that_wait_for_it(end):
    limit(1, task="vendor")
    add_jobs(task="vendor"), add_jobs(queue="other", task="vendor")
    [lease] = take()
    assert not take(9, "other")
    with connect() as listener:
        listener.autocommit = True
        listener.execute("LISTEN deck")
        end(lease)
        assert any(one.payload == "default/other" for one in listener.notifies(timeout=20))


def test_a_rate_limit_spaces_the_tasks_starts_across_queues():
    limit(rate=6, per=3600, task="vendor")
    vendor, plain = add_jobs(3, task="vendor"), add_jobs()
    elsewhere = add_jobs(queue="other", task="vendor")
    leases = take(9)
    assert ids(leases) == vendor[:1] + plain
    assert (NarrowLimit.objects.get().next_start_at - leases[0].started_at).total_seconds() == 600
    succeed(*leases)
    assert take(9) + take(9, "other") == []
    want = {"namespace": "default", "queue": "other", "engine": "django", "most": 1}
    [(jobs, changes_in)] = wakeups.readiness([want])
    assert jobs == 0
    assert 0 < changes_in <= 600

    backdate("deck_narrow_limit", 6000, "next_start_at")  # Nothing is saved up.
    assert ids(take(9, "other") + take(9)) == elsewhere


def test_a_limited_task_keeps_its_place_in_a_group():
    limit(1, task="vendor")
    add_jobs(task="vendor")
    [running] = take()
    first, _ = add_in_group(task="vendor"), add_in_group()
    assert not take(9)
    succeed(running)
    assert ids(take(9)) == first


def test_a_limited_tasks_jobs_in_a_busy_group_do_not_hide_its_others():
    limit(1, task="vendor")
    add_in_group(), add_jobs(task="vendor")
    _, vendor = take(9)
    add_in_group(50, task="vendor")
    free = add_in_group(group="b", task="vendor")
    assert not take(9)
    succeed(vendor)
    assert ids(take(9)) == free


@pytest.mark.parametrize("own", [None, 1, 9])
def test_an_operators_limit_on_a_group_replaces_its_jobs_own_until_it_is_cleared(own):
    added = add_in_group(8, limit=own)
    limit(2, group="a")
    leases = take(9)
    assert ids(leases) == added[:2]
    limit(3, group="a")
    leases += take(9)
    assert ids(leases) == added[:3]
    succeed(*leases)
    limit(None, group="a")
    assert ids(take(9)) == (added[3:4] if own == 1 else added[3:])


@pytest.mark.parametrize("fields", [{"task": "vendor"}, {"group": "a"}], ids=str)
def test_a_trial_runs_one_job_at_a_time_whatever_the_limit(fields):
    limit(5, **fields)
    Trial.objects.create(namespace="default", since=Now(), pause_seconds=60, **fields)
    added = add_jobs(3, **fields)
    leases = take(9)
    assert ids(leases) == added[:1]
    succeed(*leases)
    assert ids(take(9)) == added[1:2]


@pytest.mark.parametrize("seed", range(2))
def test_claims_keep_every_rule_and_leave_no_job_that_could_start(seed):
    random, caps, limits = Random(seed), {"x": 1, "y": 3}, {"a": 1, "b": 2}
    limit(1, task="x"), limit(3, task="y"), limit(2, group="b")
    paused, waiting, running = set(), {}, {}

    def can_start(job, queue):
        its_queue, task, group = waiting[job]
        tasks, groups = ([one[n] for one in running.values()] for n in (1, 2))
        ahead = [
            other
            for other, (in_queue, of_task, in_group) in waiting.items()
            if other < job and (in_queue, in_group) == (queue, group) and of_task not in paused
        ]
        return (
            its_queue == queue
            and paused.isdisjoint([task, group])
            and tasks.count(task) < caps.get(task, 999)
            and groups.count(group) + len(ahead) < limits.get(group, 999)
        )

    for _ in range(120):
        queue, step = random.choice("pq"), random.random()
        if step < 0.3:
            task, group = random.choice("xyz"), random.choice(["a", "b", None])
            own = 1 if group == "a" else None
            for job in add_in_group(random.randint(1, 3), group, own, queue=queue, task=task):
                waiting[job] = queue, task, group
        elif step < 0.42:
            name = random.choice("xyzab")
            if name in paused:
                resume(operator, Target("default", **{"group" if name in "ab" else "task": name}))
            else:
                (pause_group if name in "ab" else pause_task)(name)
            paused ^= {name}
        elif step < 0.7 and running:
            ended = random.sample(list(running), random.randint(1, len(running)))
            succeed(*ended)
            running = {lease: job for lease, job in running.items() if lease not in ended}
        else:
            for group in limits:  # As the sweep does.
                advance(group)
            while (leases := take(random.randint(1, 5), queue)) or ready(queue=queue):
                for lease in leases:
                    assert can_start(lease.id, queue)
                    running[lease] = waiting.pop(lease.id)
            assert not [job for job in waiting if can_start(job, queue)]
