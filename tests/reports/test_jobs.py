import random
from datetime import UTC, datetime, timedelta

import pytest

from queues.controls.builds import drain_build
from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.db.queries import now, rows
from queues.errors import Forbidden
from queues.models import CountChange, Engine, FinishedJob, Job, Worker
from queues.repairs import matching
from queues.reports import failures, jobs
from queues.reports.job_details import job_details
from queues.sweep import task_counts
from tests.support.deck import add_jobs, operator, principal, take, target
from tests.support.deck import state as queue_state
from tests.support.plans import rows_read
from tests.support.repairs import failed, register_worker, scheduled, succeeded, where

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
MANY = """
    INSERT INTO deck_finished_job (
        id, namespace, queue, engine, state, task, payload, priority,
        enqueued_at, ready_at, finished_at
    )
    SELECT nextval('deck_job_id_seq'), 'default', %(queue)s, 'django', 'succeeded', 'task', '', 0,
        now(), now(), now() - age * interval '1 second'
    FROM generate_series(1, 20000) age
"""


def everything(wanted, size, budget):
    ids, after = [], None
    while True:
        found = matching.find(wanted, size, budget, after)
        ids += [match.id for match in found.matches]
        if found.next is None:
            return ids
        assert found.next != after
        assert found.gave_up or len(found.matches) == size
        after = found.next


@pytest.mark.parametrize("state", ["failed", "waiting"])
def test_paging_gives_every_match_once_and_in_order_whatever_the_budget(state):
    rng = random.Random(5)
    make, model, time = {
        "failed": (failed, FinishedJob, "finished_at"),
        "waiting": (add_jobs, Job, "ready_at"),
    }[state]
    for queue, count in {"busy": 60, "a": 12, "b": 7, "c": 1}.items():
        make(count, queue)
    stored = list(model.objects.order_by("id"))
    for job in stored:
        job.task = rng.choices(["common", "rare"], [9, 1])[0]
        setattr(job, time, NOON + timedelta(seconds=rng.randrange(25)))  # With many ties.
        job.engine, job.priority = rng.choice(["django", "http"]), rng.choice([0, 0, -100, 100])
        job.group = rng.choice([None, "ours", "ours", "theirs"])
    model.objects.bulk_update(stored, ["task", time, "engine", "priority", "group"])
    for queue in {job.queue for job in stored}:  # No trigger expects a finished job to change.
        task_counts.recount("default", queue, "django")
    for job in stored if state == "waiting" else ():
        reason = rng.choice([None, f"task/{job.task}", f"unknown/{job.task}"])
        if rng.random() < 0.5:
            Job.objects.filter(id=job.id).update(aside=True, aside_for=reason)
    stored.sort(key=lambda job: (getattr(job, time), job.id), reverse=state == "failed")

    for _ in range(40):
        group = rng.choice(["", "ours"])
        queue, task = rng.choice([None, None, "busy", "c"]), rng.choice(["", "common", "rare"])
        since, until = (NOON + timedelta(seconds=rng.randrange(*r)) for r in [(-5, 9), (15, 30)])
        expected = [
            job.id
            for job in stored
            if queue in (None, job.queue)
            and task in ("", job.task)
            and group in ("", job.group)
            and since <= getattr(job, time) <= until
        ]
        wanted = where(state, queue, task=task, group=group, since=since, until=until)
        assert everything(wanted, rng.choice([3, 7, 100]), rng.choice([5, 30, 999])) == expected


@pytest.mark.parametrize("oldest", [{"priority": -5}, {"priority": 5}, {"engine": Engine.HTTP}, {}])
def test_the_oldest_wait_is_of_any_priority_and_engine(oldest):
    [job_id] = add_jobs(**oldest)
    add_jobs(), add_jobs(priority=9), add_jobs(priority=-9), add_jobs(engine=Engine.HTTP)
    add_jobs(queue="a"), add_jobs(queue="é")
    queue = queue_state()
    waited = queue.at - Job.objects.get(id=job_id).ready_at
    assert queue.oldest_wait_seconds == pytest.approx(waited.total_seconds(), abs=1e-5)


def test_a_rare_filter_stops_after_its_budget_and_can_look_further(monkeypatch):
    monkeypatch.setattr(jobs, "MOST_READ", 100)
    rare = failed(kind="Rare")
    failed(150)
    page = jobs.jobs(operator, where(error="Rare"))
    assert (page.jobs, page.gave_up) == ([], True)
    further = jobs.jobs(operator, where(error="Rare"), page.next)
    assert ([job.id for job in further.jobs], further.next) == (rare, None)


@pytest.mark.parametrize(("state", "make"), [("waiting", add_jobs), ("failed", failed)])
def test_a_search_spends_nothing_on_queues_without_the_task(state, make):
    make(30, "b")
    ours = make(1, "a", task="rare") + make(1, "c", task="rare")
    make(30, "b")
    found = matching.find(where(state, task="rare"), 50, 5)
    assert (sorted(match.id for match in found.matches), found.next) == (ours, None)


def test_a_task_or_a_group_alone_is_counted_exactly_whatever_the_budget():
    add_jobs(4, "a", task="mail", group="ours"), add_jobs(3, "b", task="mail")
    add_jobs(2, "a", group="ours"), scheduled(5, "a", task="mail", group="ours")

    def count(budget, queue=None, **fields):
        return matching.count(where("waiting", queue, **fields), budget)

    assert (count(1, task="mail"), count(1, "b", task="mail"), count(1, group="ours")) == (7, 3, 6)
    assert count(1, task="absent") == 0
    for more, expected in ({"group": "ours"}, 4), ({"until": NOON}, 0), ({"error": "Timeout"}, 0):
        assert count(100, task="mail", **more) == expected
    assert matching.count(where("scheduled", group="ours"), 100) == 5


def test_a_search_reads_a_queue_that_awaits_its_recount_after_an_upgrade():
    ours = add_jobs(2, task="rare")
    CountChange.objects.update(parts=None)
    wanted = where("waiting", task="rare")
    assert (everything(wanted, 50, 100), matching.count(wanted, 100)) == (ours, 2)


@pytest.mark.parametrize("analysed", [False, True])
def test_a_search_for_a_groups_waiting_jobs_reads_no_others(no_statistics, analysed):
    add_jobs(1000, group="theirs"), add_jobs(1000), scheduled(1000, group="ours")
    ours = add_jobs(3, group="ours")
    if analysed:
        rows("ANALYZE deck_job")
    before = rows_read()
    assert everything(where("waiting", group="ours"), 50, 5000) == ours
    assert rows_read() - before < 20


def test_a_groups_job_that_is_due_but_still_scheduled_is_not_listed_as_waiting():
    [due], ours = scheduled(group="ours"), add_jobs(group="ours")
    Job.objects.filter(id=due).update(ready_at=NOON)
    assert everything(where("waiting", group="ours"), 50, 100) == ours


def test_a_deep_page_reads_no_more_of_the_database_than_the_first(monkeypatch):
    for queue in "ab":
        rows(MANY, {"queue": queue})
    deep = matching.find(where("succeeded"), 35_000, 100_000).next
    blocks = []

    def explained(sql, params, run=matching.commit_at_once):
        explain = "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT"
        [[([plan],)]] = run(sql.replace("SELECT", explain, 1), params)
        blocks.append(plan["Plan"]["Shared Hit Blocks"] + plan["Plan"]["Shared Read Blocks"])
        return run(sql, params)

    monkeypatch.setattr(matching, "commit_at_once", explained)
    for after in None, deep:
        blocks.clear()
        assert len(jobs.jobs(operator, where("succeeded"), after).jobs) == 50
        assert 0 < sum(blocks) < 40


def test_failures_are_grouped_by_queue_task_and_error_with_first_and_last_seen():
    first = failed(2, "a", "Timeout", task="charge")
    failed(1, "a", "Declined", task="charge"), failed(1, "b", "Timeout", task="charge")
    last = failed(1, "a", "Timeout", "no answer", task="charge")
    succeeded(queue="a", task="charge")
    found = failures.failures(operator, where())
    assert [(g.queue, g.error_type, g.count) for g in found.groups] == [
        ("a", "Timeout", 3),
        ("a", "Declined", 1),
        ("b", "Timeout", 1),
    ]
    times = dict(FinishedJob.objects.values_list("id", "finished_at"))
    top = found.groups[0]
    assert (top.first_at, top.last_at) == (times[first[0]], times[last[0]])
    assert (top.message, top.partial, found.cuts) == ("no answer", False, [])
    [recent] = failures.failures(operator, where(since=top.last_at)).groups
    assert recent.count == 1


def test_a_flood_of_failures_is_counted_exactly_unless_a_period_cuts_it_in_two(monkeypatch):
    monkeypatch.setattr(failures, "MOST_READ", 20)
    monkeypatch.setattr(failures, "MOST_GROUPS", 2)
    failed(3, "quiet"), failed(1, "quiet", "Other"), failed(50, "flood")
    found = failures.failures(operator, where())
    assert [(g.count, g.partial) for g in found.groups] == [(50, False), (3, False)]
    assert (found.cuts, found.groups_not_shown) == ([], 1)
    until = now()
    failed(20, "flood")
    found = failures.failures(operator, where(until=until))
    assert [(g.queue, g.count, g.partial) for g in found.groups] == [
        ("flood", 16, True),
        ("quiet", 3, False),
    ]
    assert ([(cut.queue, cut.read) for cut in found.cuts], found.groups_not_shown) == (
        [("flood", 16)],
        1,
    )


@pytest.mark.parametrize(("before", "after", "quick"), [(0, 0, True), (1, 1, True), (9, 8, False)])
def test_a_period_that_holds_a_flood_is_counted_exactly(monkeypatch, before, after, quick):
    monkeypatch.setattr(failures, "MOST_READ", 20)
    monkeypatch.setattr(failures, "FEW_SHARE", 10)
    for number in range(before):
        failed(1, "flood", "Earlier") if number % 2 else failed(1, "flood")
    since = now()
    flood, _ = failed(50, "flood"), failed(2, "quiet")
    until = now()
    for _ in range(after):
        failed(1, "flood")
    found = failures.failures(operator, where(since=since, until=until))
    assert [(g.queue, g.count, g.partial) for g in found.groups] == [
        ("flood", 50, False),
        ("quiet", 2, False),
    ]
    assert (found.cuts, found.groups_not_shown, found.quick) == ([], 0, quick)
    top = found.groups[0]
    assert since <= top.first_at <= top.last_at <= until and top.example_id in flood


def test_a_job_says_each_thing_that_keeps_it_from_running():
    def obstacles(job_id):
        return job_details(operator, "default", job_id).obstacles

    [first, second], [later] = add_jobs(2), scheduled()
    assert obstacles(second) == ["no_worker"]
    register_worker()
    assert (obstacles(second), obstacles(later)) == (["in_line"], ["scheduled"])
    set_limits(operator, target(), {"max_workers": 1, "rate_limit": 1, "rate_period_seconds": 60})
    take()
    assert (obstacles(first), obstacles(second)) == ([], ["at_limit", "rate_limited"])
    pause(operator, target())
    assert obstacles(later) == ["held", "scheduled"]


def test_a_job_says_when_no_worker_that_is_in_touch_could_take_it():
    [job_id] = add_jobs()
    register_worker()
    drain_build(operator, target(), "")
    for change, expected in [
        ({}, "draining_build"),
        ({"details": {"tasks": ["another"]}}, "no_worker_for_task"),
        ({"engine": "http"}, "no_worker"),
        ({"engine": "django", "last_seen_at": NOON}, "no_worker"),
    ]:
        Worker.objects.update(**change)
        assert job_details(operator, "default", job_id).obstacles == [expected]


def test_reports_are_refused_outside_the_principals_namespaces():
    outsider = principal("admin", namespaces=["other"])
    [job_id] = failed()
    for report in jobs.jobs, failures.failures:
        with pytest.raises(Forbidden):
            report(outsider, where())
    with pytest.raises(Forbidden):
        job_details(outsider, "default", job_id)
