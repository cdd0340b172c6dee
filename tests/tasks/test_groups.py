"""A task's `group` and `group_limit` reach its jobs."""

import pickle

import django
import pytest

from queues.errors import Invalid
from queues.models import Job, Namespace
from queues.tasks import enqueue_many, task
from queues.tasks.arguments import reader
from queues.tasks.testing import run_jobs
from tests.support import tasks


@task(group=lambda customer: customer, group_limit=1, takes_context=True)
def sync(context, customer, full=False):
    return customer


@task(group=" vendor ")
def call_vendor():
    pass


@task(group=lambda: Namespace.objects.get().name)
def ask_the_database():
    pass


def groups():
    return list(Job.objects.order_by("id").values_list("group", "group_limit"))


@pytest.mark.parametrize("in_bulk", [False, True])
def test_each_job_gets_its_group(in_bulk):
    calls = [(sync, [7, True], {}), (sync, [], {"customer": " b "}), (sync, [None], {})]
    calls += [(call_vendor, [], {}), (tasks.echo, [], {})]
    if in_bulk:
        enqueue_many(calls)
    else:
        for one, args, kwargs in calls:
            one.enqueue(*args, **kwargs)
    assert groups() == [("7", 1), ("b", 1), (None, None), ("vendor", None), (None, None)]


@pytest.mark.parametrize(
    ("customer", "error"),
    [("", Invalid), ("c" * 256, Invalid), ("\0", Invalid), ([7], TypeError), (True, TypeError)],
    ids=range(5),
)
def test_a_group_that_cannot_be_stored_is_refused_and_nothing_is_added(customer, error):
    with pytest.raises(error, match="group must"):
        enqueue_many([(sync, [1], {}), (sync, [customer], {})])
    assert groups() == []


def test_a_group_function_may_query_in_a_large_bulk(monkeypatch):
    monkeypatch.setattr("queues.dispatch.enqueue.BATCH_JOBS", 2)
    enqueue_many([(ask_the_database, [], {})] * 7)
    assert groups() == [("default", None)] * 7


@pytest.mark.skipif(django.VERSION < (6, 1), reason="No task can be pickled before Django 6.1.")
def test_a_result_can_be_pickled_though_its_task_has_a_lambda():
    result = sync.using(priority=3).enqueue(7)
    assert pickle.loads(pickle.dumps(result)) == result


def test_run_jobs_runs_every_job_of_a_limited_group():
    enqueue_many((sync, [customer], {}) for customer in "aaba")
    assert [result.return_value for result in run_jobs()] == list("aaba")


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda region: region, "eu"),
        (lambda full, customer: (customer, full), (7, False)),
        (lambda customer, **rest: rest, {"region": "eu", "full": False}),
        (lambda c, r, full: (c, r, full), (7, "eu", False)),
        (lambda *args, **kwargs: (args, kwargs), ((7, "eu"), {"full": False})),
    ],
)
def test_a_function_sees_the_same_arguments_however_they_were_passed(function, expected):
    read = reader(function, lambda customer, region="eu", *, full=False: None, False)
    assert read([7], {}) == read([], {"region": "eu", "customer": 7}) == expected
