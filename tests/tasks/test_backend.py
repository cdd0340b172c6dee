import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import DataError, connection, transaction

from queues.db.queries import rows
from queues.dispatch import enqueue
from queues.errors import Invalid, WorkerCrashed
from queues.models import Engine, Job
from queues.tasks import DeckBackend, Snooze, enqueue_many, task
from queues.tasks.compat import InvalidTask, TaskResultDoesNotExist, task_enqueued
from tests.support import tasks
from tests.support.deck import add_jobs, crash, give_back, snooze, succeed, take


def test_an_enqueue_joins_the_callers_transaction():
    with transaction.atomic():
        dropped = tasks.echo.enqueue()
        transaction.set_rollback(True)
    with pytest.raises(TaskResultDoesNotExist):
        dropped.refresh()


def test_a_result_follows_its_job_and_remembers_how_it_was_enqueued():
    run_after = datetime(2001, 1, 1, tzinfo=UTC)
    chosen = tasks.echo.using(priority=7, queue_name="a/b", run_after=run_after)
    result = tasks.echo.get_result(asyncio.run(chosen.aenqueue((1, 2), x=b"y")).id)
    assert (result.task, result.args, result.kwargs) == (chosen, [[1, 2]], {"x": "y"})
    assert (result.status, result.attempts) == ("READY", 0)

    [lease] = take(queue="a/b")
    result.refresh()
    assert (result.status, result.worker_ids) == ("RUNNING", ["worker"])
    succeed(lease, result="[3]")
    result.refresh()
    assert (result.status, result.return_value) == ("SUCCESSFUL", [3])


def test_snoozes_and_give_backs_are_not_counted_as_attempts():
    result = tasks.echo.enqueue()
    Job.objects.update(options={"max_attempts": 2, "backoff_seconds": [0]})
    for end, worker, counted in [
        (snooze, "a", []),
        (give_back, "b", []),
        (crash, "c", ["c"]),
        (snooze, "d", ["c"]),
        (give_back, "e", ["c"]),
        (succeed, "f", ["c", "f"]),
    ]:
        end(*take(worker=worker))
        result.refresh()
        assert result.worker_ids == counted
        assert result.started_at <= result.last_attempted_at
    assert [error.exception_class for error in result.errors] == [WorkerCrashed]


def test_a_snooze_is_no_ordinary_exception_and_refuses_a_bad_delay():
    assert not isinstance(Snooze(), Exception)
    assert [Snooze(delay).seconds for delay in (None, timedelta(), timedelta(hours=1))] == [
        0,
        0,
        3600,
    ]
    for delay in (0, 30, "1h"):
        with pytest.raises(TypeError, match="takes a timedelta"):
            Snooze(delay)
    for delay in (timedelta(seconds=-1), timedelta.max):
        with pytest.raises(ValueError, match="from zero to 10 years"):
            Snooze(delay)


def test_one_result_id_does_not_give_away_the_next():
    mine, theirs = (tasks.echo.enqueue().id.split("-") for _ in range(2))
    for guess in (theirs[0], f"{theirs[0]}-{mine[1]}", "", "9" * 40, "\x00"):
        with pytest.raises(TaskResultDoesNotExist):
            tasks.echo.get_result(guess)


def test_no_result_id_finds_an_http_job():
    [job_id] = add_jobs(engine=Engine.HTTP, reference="one")
    with pytest.raises(TaskResultDoesNotExist):
        tasks.echo.get_result(f"{job_id}-0")


def test_a_role_needs_only_rights_on_the_tables():
    role = f"{connection.settings_dict['NAME']}_app"
    with transaction.atomic():
        rows(f"CREATE ROLE {role}")
        rows(f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
        rows(f"SET LOCAL ROLE {role}")
        tasks.echo.enqueue("x" * 2000)
        enqueue_many([(tasks.echo, ["x" * 2000], {})] * 2)
        assert Job.objects.count() == 3
        transaction.set_rollback(True)


def test_an_enqueue_goes_through_djangos_cursor_and_its_wrappers():
    inner = []

    def wrapper(execute, *args):
        answer = execute(*args)
        if not inner:
            inner.append(None)
            inner.append(tasks.echo.enqueue("inner"))
        return answer

    with connection.execute_wrapper(wrapper):
        outer = tasks.echo.enqueue("outer")
    assert [tasks.echo.get_result(one.id).args for one in (outer, inner[1])] == [
        ["outer"],
        ["inner"],
    ]


def test_a_bulk_enqueue_keeps_order_across_batches_and_signals_each_job(monkeypatch):
    monkeypatch.setattr(enqueue, "BATCH_JOBS", 3)
    heard = []

    def receiver(task_result, **kwargs):
        heard.append(task_result.id)

    task_enqueued.connect(receiver)
    results = enqueue_many((tasks.echo, [number], {}) for number in range(8))
    assert heard == [result.id for result in results]
    assert [tasks.echo.get_result(one).args for one in heard] == [[n] for n in range(8)]
    assert enqueue_many([]) == []


def test_a_bulk_enqueue_of_mixed_tasks_gives_each_job_its_own_settings_in_order():
    kinds = [tasks.echo, tasks.record, tasks.echo.using(priority=3, queue_name="other")]
    calls = [(kinds[number // 2 % 3], [number], {"n": number}) for number in range(600)]
    results = enqueue_many(calls)
    found = [result.task.get_result(result.id) for result in results[::7]]
    assert [(one.task, one.args, one.kwargs) for one in found] == calls[::7]
    assert [json.loads(job.payload)["args"] for job in Job.objects.order_by("id")] == [
        args for _, args, _ in calls
    ]


@pytest.mark.parametrize("call", [("abc", {}), ({"a": 1}, {}), ([], None), ([], [1])], ids=repr)
def test_arguments_that_are_not_a_list_and_a_dict_are_refused(call):
    with pytest.raises(TypeError, match="A call is a task"):
        enqueue_many([(tasks.echo, *call)])


@pytest.mark.parametrize(
    ("bad", "error"), [(object(), TypeError), ("x" * 9_000_000, Invalid)], ids=["type", "size"]
)
def test_one_bad_call_enqueues_none(bad, error):
    with pytest.raises(error):
        enqueue_many([(tasks.echo, [1], {}), (tasks.echo, [bad], {})])
    assert not Job.objects.exists()


@pytest.fixture(params=[False, True], ids=["client-side binding", "server-side binding"])
def either_binding(request, monkeypatch):
    connection.close()
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "server_side_binding", request.param)
    yield
    connection.close()


def test_a_late_error_in_a_bulk_enqueue_adds_none_and_spares_the_callers_transaction(
    either_binding, monkeypatch
):
    monkeypatch.setattr(enqueue, "BATCH_JOBS", 2)
    good = [(tasks.echo, ["%s"], {})] * 7
    job = ({"queue": "default", "task": "echo"}, "{}", 0)
    bad = (job[0] | {"priority": 2**20}, "{}", 0)

    def fail_both_ways():
        with pytest.raises(TypeError):
            enqueue_many([*good, (tasks.echo, [object()], {})])
        with pytest.raises(DataError):
            enqueue.enqueue_many("default", Engine.DJANGO, [job] * 5 + [bad, job])

    fail_both_ways()
    with transaction.atomic():
        enqueue_many(good)
        fail_both_ways()
        tasks.echo.enqueue()
    assert Job.objects.count() == 8


def test_the_namespace_option_keeps_jobs_and_results_apart():
    billing = DeckBackend("default", {"OPTIONS": {"namespace": " Billing"}})
    result = billing.enqueue(tasks.echo, [], {})
    assert (len(take()), len(take(namespace="billing"))) == (0, 1)
    with pytest.raises(TaskResultDoesNotExist):
        tasks.echo.get_result(result.id)
    with pytest.raises(ImproperlyConfigured, match="only 'namespace'"):
        DeckBackend("default", {"OPTIONS": {"NAMESPACE": "billing"}})


@pytest.mark.parametrize(
    "options",
    [
        {"queue_name": " "},
        {"queue_name": "q" * 256},
        {"queue_name": "a\x00"},
        {"start_to_close": 30},
        {"schedule_to_start": timedelta(0)},
    ],
)
def test_a_task_that_could_not_be_stored_is_refused_where_it_is_declared(options):
    with pytest.raises(InvalidTask):
        task(**options)(tasks.not_a_task)
