"""While an equal job has yet to start, an enqueue adds nothing."""

from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from queues.db.queries import rows
from queues.dispatch import enqueue
from queues.errors import Invalid
from queues.models import FinishedJob, Job, LargePayload, Namespace
from queues.repairs import job_actions
from queues.tasks import enqueue_many, task
from queues.tasks.compat import task_enqueued
from queues.tasks.testing import run_jobs
from tests.support import tasks
from tests.support.deck import backdate, fail, state, succeed, take
from tests.support.plans import forget_plans, rows_read
from tests.support.races import blocked, in_thread, uncommitted, uncommitted_claim

HOUR = timedelta(hours=1)
LARGE = "x" * 2000


@task(unique=True)
def refresh(what, full=False, clock=timezone.now):
    pass


@task(unique=True)
def other_task(what):
    pass


@task(unique=lambda product: product, max_attempts=2, schedule_to_close=HOUR)
def reindex(product, note=""):
    return product


@task(unique=True, group="one", group_limit=1)
def in_order(number):
    return number


@task(unique=lambda: {1})
def bad_key():
    pass


def in_hours(hours):
    return reindex.using(run_after=timezone.now() + hours * HOUR)


def bulk(*products):
    return [one.id for one in enqueue_many((reindex, [product], {}) for product in products)]


@pytest.fixture(params=["one by one", "in bulk"])
def send(request):
    """Enqueues one call of a task, and returns its result."""
    if request.param == "one by one":
        return lambda one, *args, **kwargs: one.enqueue(*args, **kwargs)
    return lambda one, *args, **kwargs: enqueue_many([(one, args, kwargs)] * 2)[0]


def test_equal_arguments_are_equal_however_they_are_written(send):
    first = send(refresh, {"a": 1, "b": [2]})
    assert send(refresh, what={"b": (2,), "a": 1}, full=False).id == first.id
    assert Job.objects.count() == state().counts["waiting"] == 1


def test_other_arguments_tasks_queues_and_namespaces_are_not_equal(send, settings):
    Namespace.objects.create(name="b")
    backend = {"BACKEND": "queues.tasks.DeckBackend"}
    settings.TASKS = {"default": backend, "b": backend | {"OPTIONS": {"namespace": "b"}}}
    for args in ([1], ["1"], [True], [1, True], [1, 0], ["\0\ud800"]):
        send(refresh, *args)
    for one in (other_task, refresh.using(queue_name="q"), refresh.using(backend="b")):
        send(one, 1)
    assert Job.objects.count() == 9


def test_the_result_is_the_first_jobs_and_is_announced_once(send):
    heard = []

    def hear(task_result, **_):
        heard.append(task_result.id)

    task_enqueued.connect(hear)
    try:
        first, twin = send(reindex.using(priority=3), 7, LARGE), send(reindex, 7, "y" * 2000)
    finally:
        task_enqueued.disconnect(hear)
    assert twin == first == reindex.get_result(first.id)
    assert (heard, LargePayload.objects.count()) == ([first.id], 1)


def test_a_key_of_none_equals_nothing_and_one_that_is_not_json_is_refused():
    assert len({reindex.enqueue(None).id, *bulk(None, None, 1)}) == 4
    with pytest.raises(TypeError, match="unique must return"):
        bad_key.enqueue()


def test_the_earlier_due_time_wins(send):
    send(in_hours(5), 7)
    sooner = in_hours(2)
    assert send(sooner, 7).task.run_after == send(in_hours(3), 7).task.run_after == sooner.run_after
    job = Job.objects.get()
    assert (job.ready_at, job.overdue_at) == (sooner.run_after, sooner.run_after + HOUR)
    assert send(reindex, 7).task.run_after is None
    assert +state().counts == {"waiting": 1}
    assert len(take()) == 1


def test_a_job_that_has_started_is_no_twin_and_its_retries_collide_with_nothing(send):
    first = send(reindex, 7)
    [lease] = take()
    assert send(reindex, 7).id != first.id
    fail(lease)
    Job.objects.filter(id=lease.id).update(ready_at="2020-01-01 00:00Z")
    fail(*take())
    with transaction.atomic():
        job_actions.retry("default", [job_actions.Seen(lease.id, 2, "failed")])
    assert (len(run_jobs()), FinishedJob.objects.count()) == (2, 2)


def test_an_overdue_job_is_no_twin(send):
    first = send(reindex, 7)
    backdate("deck_job", 3601, "overdue_at", "close_by")
    second = send(reindex, 7)
    assert second.id != first.id
    assert [one.id for one in run_jobs()] == [second.id]


def test_a_bulk_keeps_its_order_and_is_all_or_nothing(monkeypatch):
    monkeypatch.setattr(enqueue, "BATCH_JOBS", 3)
    calls = [(in_order, [number], {}) for number in [*range(8), 2]]
    calls.insert(4, (tasks.echo, [], {}))
    monkeypatch.setattr("queues.dispatch.payloads.LARGEST", 100)
    with pytest.raises(Invalid):
        enqueue_many([*calls, (in_order, [LARGE], {})])
    assert not Job.objects.exists()

    *added, twin = enqueue_many(calls)
    assert [one.args for one in added] == [args for _, args, _ in calls[:-1]]
    assert twin.id == added[2].id
    assert [one.id for one in run_jobs()] == [one.id for one in added]


@pytest.mark.parametrize("due", ["now", "when the claim looks"])
def test_the_twin_does_not_start_before_every_caller_has_committed(send, due):
    first = send(reindex, 7)
    if due != "now":
        Job.objects.update(state="scheduled")
    with uncommitted(send, reindex, 7) as second:
        with uncommitted(send, reindex, 7) as third:  # It does not wait for the second.
            assert first.id == second.id == third.id
        assert not take()
    assert len(take()) == 1


def test_the_twin_stays_locked_while_it_is_set_aside_and_brought_back():
    in_order.enqueue(1), in_order.enqueue(2)
    [lease] = take()
    with uncommitted(in_order.enqueue, 2):
        Job.objects.exclude(id=lease.id).update(aside=True)
        succeed(lease)
        assert not take()
    assert len(take()) == 1


def test_an_enqueue_that_meets_a_claim_of_its_twin_adds_a_new_job(send):
    first = send(reindex, 7)
    with uncommitted_claim() as status:
        assert status == "leased"
        second = blocked(send, reindex, 7)
    assert second.result(30).id != first.id
    assert +state().counts == {"running": 1, "waiting": 1}


@pytest.mark.parametrize("commits", [True, False])
def test_concurrent_first_enqueues_make_one_job(send, commits):
    with transaction.atomic():
        first = send(reindex, 7, LARGE)
        second = blocked(send, reindex, 7, LARGE)
        transaction.set_rollback(not commits)
    assert (second.result(30).id == first.id) == commits
    assert Job.objects.count() == LargePayload.objects.count() == 1


def test_a_caller_that_waited_for_the_first_enqueue_also_keeps_the_job_from_starting():
    def enqueue_then_claim():
        with transaction.atomic():
            reindex.enqueue(7)
            return in_thread(take).result(30)

    with uncommitted(reindex.enqueue, 7):
        second = blocked(enqueue_then_claim)
    assert second.result(30) == []


def test_of_two_callers_that_bring_a_job_forward_the_earlier_time_wins():
    in_hours(5).enqueue(7)
    sooner = in_hours(1)
    with uncommitted(sooner.enqueue, 7):
        later = blocked(in_hours(2).enqueue, 7)
    assert later.result(30).task.run_after == Job.objects.get().ready_at == sooner.run_after


@pytest.mark.parametrize("batch", [1, 500])
def test_bulks_in_opposite_orders_do_not_deadlock(monkeypatch, batch):
    monkeypatch.setattr(enqueue, "BATCH_JOBS", batch)
    with uncommitted(reindex.enqueue, 2):
        one, other = blocked(bulk, 1, 2, 3), blocked(bulk, 3, 2, 1)
    assert one.result(30) == other.result(30)[::-1]
    assert Job.objects.count() == 3


def test_a_bulk_that_waits_to_bring_a_job_forward_has_added_none_with_a_later_key():
    def key(product):
        return reindex.get_backend().prepare(reindex, [product], {})[1]["unique_key"]

    first, last = sorted([1, 2], key=key)
    in_hours(5).enqueue(first)
    with transaction.atomic():
        in_hours(1).enqueue(first)
        waiting = blocked(bulk, first, last)
        added = reindex.enqueue(last)
    assert waiting.result(30)[1] == added.id


@pytest.mark.usefixtures("no_statistics")
def test_an_enqueue_is_one_statement_that_reads_only_its_twin(django_assert_num_queries):
    def each_way(product):
        in_hours(1).enqueue(product)
        reindex.enqueue(product)

    rows("ANALYZE deck_job")
    forget_plans()
    each_way("first")  # A function keeps the plans of its first call.
    bulk("first", "other")
    bulk(*range(300))
    before = rows_read()
    with django_assert_num_queries(2, connection):
        each_way("second")
    bulk("first", "third")
    assert rows_read() - before < 20
