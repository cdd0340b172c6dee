"""A job waits for a worker that knows its task, and is set aside from the others."""

import pytest

from queues.db.queries import rows
from queues.db.transactions import short_transaction
from queues.dispatch import claim, wakeups, workers
from queues.models import Engine, FinishedJob, Job, State
from queues.repairs import job_actions, matching
from queues.sweep import aside, steps
from tests.support.claims import set_aside
from tests.support.deck import add_jobs, backdate, state, take, target
from tests.support.plans import forget_plans, rows_read
from tests.support.races import blocked, uncommitted, uncommitted_claim

OLD, NEW, NEWER = "shop.tasks.old", "shop.tasks.new", "shop.emails.newer"


def register(name, *tasks, queues=("default",)):
    workers.register("default", name, Engine.DJANGO, queues, silent_after_seconds=600, tasks=tasks)


def ids(worker, slots=100):
    return [lease.id for lease in take(slots, worker=worker)]


def ready(worker, most=100):
    want = {"namespace": "default", "queue": "default", "engine": "django", "most": most}
    return wakeups.readiness([want | {"worker": worker}])[0].jobs


def move_jobs():
    with short_transaction():
        return aside.move_jobs()


@pytest.fixture(autouse=True)
def old_worker():
    register("old", OLD)


def test_other_jobs_flow_past_those_that_a_worker_does_not_know():
    unknown, known = add_jobs(5, task=NEW), add_jobs(2, task=OLD)

    assert ready("old") == 2
    assert ids("old", 2) == known
    assert set_aside() == unknown
    assert (ready("old"), ids("old")) == (0, [])


def test_each_want_is_answered_for_its_own_worker_or_tasks():
    register("new", OLD, NEW)
    add_jobs(3, task=NEW)
    move_jobs()
    add_jobs(task=OLD)
    want = {"namespace": "default", "queue": "default", "engine": "django", "most": 9}
    whose = [{"worker": "old"}, {"tasks": [NEW]}, {"worker": "old"}, {"worker": "new"}, {}]

    assert [one.jobs for one in wakeups.readiness([want | who for who in whose])] == [1, 3, 1, 4, 4]


@pytest.mark.parametrize("slots", [1, 2, 4])
def test_a_worker_that_knows_them_takes_them_in_claim_order_with_no_sweep(slots):
    added = [
        (-priority, *add_jobs(task=task, priority=priority))
        for priority in (0, 5, 0)
        for task in (NEW, NEWER, NEW)
    ]
    assert ids("old") == []
    added += [(-priority, *add_jobs(task=OLD, priority=priority)) for priority in (9, 3, 0)]
    register("new", OLD, NEW, NEWER)

    assert ready("new") == 12
    taken = [job for _ in range(12 // slots) for job in ids("new", slots)]
    assert taken == [job for _, job in sorted(added)]


def test_a_task_that_is_registered_later_is_taken_from_then_on():
    added = add_jobs(2, task=NEW)
    assert ids("old") == []
    workers.register_tasks("default", "old", [OLD, NEW])

    assert ids("old") == added


def test_a_job_that_runs_alone_waits_for_a_worker_that_knows_it_and_is_leased_from_aside():
    def take_alone(name):
        return claim.claim(claim.Claimer("default", Engine.DJANGO, name, alone=True), "default", 1)

    added = add_jobs(task=NEW)
    Job.objects.update(alone=True)
    register("new", NEW)
    move_jobs()
    assert set_aside() == added

    assert not wakeups.alone_ready("default", ["default"], "old")
    assert take_alone("old").leases == []
    assert wakeups.alone_ready("default", ["default"], "new")
    assert [lease.id for lease in take_alone("new").leases] == added
    assert (set_aside(), ready("new")) == ([], 0)


def test_a_worker_whose_registration_was_pruned_takes_nothing():
    add_jobs(task=OLD)

    assert (
        claim.claim(
            claim.Claimer("default", Engine.DJANGO, "pruned", tasks=()), "default", 1
        ).leases
        == []
    )


def test_the_sweep_sets_aside_until_every_live_worker_knows_the_task():
    added = add_jobs(3, task=NEW)
    register("new", OLD, NEW)
    register("elsewhere", OLD, queues=["other"])
    move_jobs()
    move_jobs()
    assert set_aside() == added

    workers.deregister("default", "old")
    move_jobs()
    assert set_aside() == []


def test_nothing_is_set_aside_in_a_queue_with_no_live_worker():
    add_jobs(3, task=NEW)
    backdate("deck_worker", 601, "last_seen_at")
    move_jobs()

    assert set_aside() == []


def test_a_great_many_rare_tasks_are_not_all_set_aside_but_a_common_one_still_is():
    for number in range(120):
        add_jobs(task=f"rare.task{number}")
    add_jobs(100, task=NEW)
    known = add_jobs(task=OLD)

    assert ids("old") == known
    move_jobs()
    assert Job.objects.filter(aside=True, task=NEW).count() == 100
    assert Job.objects.filter(aside=True).exclude(task=NEW).count() == 100


def test_they_still_wait_in_counts_lists_and_the_oldest_wait():
    added = add_jobs(3, task=NEW)
    backdate("deck_job", 500, "ready_at")
    assert ids("old") == []
    added += add_jobs(2, task=OLD) + add_jobs(2, task=NEW) + add_jobs(task=OLD)
    rows("SELECT deck_set_aside('default', 'default', 'django', %s, NULL)", [f'["{OLD}"]'])
    assert len(set_aside()) == 5

    assert state().counts["waiting"] == 8
    assert state().oldest_wait_seconds >= 500
    waiting = matching.Filter(target(), State.WAITING)
    first = matching.find(waiting, 4, 1000)
    second = matching.find(waiting, 4, 1000, first.next)
    assert [match.id for match in first.matches + second.matches] == added
    assert matching.count(matching.Filter(target(), State.WAITING, NEW), 1000) == 5


def test_they_miss_their_deadlines_as_any_waiting_job_does():
    add_jobs(task=NEW, options={"schedule_to_start": 100})
    in_time = add_jobs(task=NEW)
    assert ids("old") == []
    backdate("deck_job", 101, "overdue_at")
    register("new", NEW)

    assert (ready("new"), ids("new", 1)) == (1, in_time)
    steps.run_all()
    assert FinishedJob.objects.get().error_type == "schedule_to_start_timeout"


def test_a_worker_that_appears_while_jobs_are_being_set_aside_gets_them_after_the_commit():
    added = add_jobs(3, task=NEW)

    with uncommitted_claim(worker="old") as status:
        assert status == "empty"
        register("new", NEW)
        move_jobs()
        assert ids("new") == []
    assert set_aside() == added
    assert (ready("new"), ids("new")) == (3, added)


def test_a_job_that_is_being_leased_is_not_set_aside():
    leased, *others = add_jobs(3, task=NEW)
    register("new", NEW)

    with uncommitted_claim(worker="new"):
        assert ids("old") == []
        move_jobs()
    assert set_aside() == others
    assert Job.objects.get(id=leased).state == "running"


def test_two_claims_bring_back_different_jobs():
    added = add_jobs(4, task=NEW)
    assert ids("old") == []
    register("new", NEW)
    register("second", NEW)

    with uncommitted_claim(worker="new", slots=2):
        assert ids("second", 2) == added[2:]
    assert state().counts["running"] == 4


def test_a_job_is_cancelled_though_it_is_being_set_aside():
    [job] = add_jobs(task=NEW)

    def cancel():
        with short_transaction():
            return job_actions.cancel("default", [job_actions.Seen(job, 0, "waiting")])

    with uncommitted(aside.move_jobs):
        cancelling = blocked(cancel)
    assert cancelling.result(30) == [job]
    assert +state().counts == {"cancelled": 1}


@pytest.mark.parametrize("analysed", ["never", "when empty", "when full", "when set aside"])
def test_nothing_reads_past_a_backlog_again_once_it_is_set_aside(no_statistics, analysed):
    def analyse(when):
        if analysed == when:
            rows("ANALYZE deck_job")

    def each_step():
        assert ready("old", 10) == 10
        yield "the old worker's readiness"
        assert len(ids("old", 10)) == 10
        yield "its claim"
        assert ready("new", 10) == 10
        yield "the new worker's readiness"
        assert len(ids("new", 10)) == 10
        yield "its claim beside the old one"
        move_jobs()
        yield "sweep"
        assert state().oldest_wait_seconds
        yield "page"
        matching.find(matching.Filter(target(), State.WAITING), 10, 1000)
        yield "list"

    register("new", OLD, NEW)
    forget_plans()
    analyse("when empty")
    add_jobs(15, task=NEW)
    add_jobs(10, task=OLD)
    list(each_step())  # A function keeps the plans of its first call.
    add_jobs(6000, task=NEW)
    add_jobs(1000, task=OLD)
    analyse("when full")
    assert len(ids("old", 1)) == 1
    assert Job.objects.filter(aside=False, task=NEW, state="waiting").count() == 1000
    assert not move_jobs()
    analyse("when set aside")

    read, before = {}, rows_read()
    for step in each_step():
        read[step], before = rows_read() - before, rows_read()
    assert read["its claim"] >= 10
    assert max(read.values()) < 100, read
