"""Jobs share connections: they wait their turn, get live ones, and leave room for others."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
from django.db import OperationalError, connection, transaction
from django.db import connections as databases
from psycopg.rows import dict_row

from deck.environment import database_settings
from queues.db.queries import rows
from queues.tasks.worker import connections
from queues.tasks.worker.connections import pool
from tests.support import free_port, wait_until
from tests.tasks.worker.jobs import FakeRun, as_job

ONE = {"pool": {"min_size": 1, "max_size": 1, "timeout": 0.01}}
REUSING = {
    "CONN_MAX_AGE": {"CONN_MAX_AGE": 600},
    "Django's pool": {"options": {"pool": True}},
    "the site's pool": {"ENGINE": "deck.pooled", "options": {"pool": True}},
}


@pytest.fixture
def configure(own_pools, monkeypatch):
    def configure(alias="jobs", options=(), **changes):
        settings = connection.settings_dict | {"CONN_HEALTH_CHECKS": False} | changes
        settings["OPTIONS"] = {**settings["OPTIONS"], **dict(options)}
        monkeypatch.setitem(databases.settings, alias, settings)

    return configure


@pytest.fixture
def release():
    return threading.Event()


@pytest.fixture
def start(configure, release):
    def start(*call, run=None):
        runs.append(run or FakeRun())
        return threads.submit(as_job, runs[-1], *call)

    runs = []
    with ThreadPoolExecutor(200) as threads:
        yield start
        release.set()
        for run in runs:  # So that a test which fails leaves nothing waiting.
            run.stop = "cancelled"


def backend(alias="jobs"):
    with databases[alias].cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]


def is_open(pid):
    return bool(rows("SELECT 1 FROM pg_stat_activity WHERE pid = %s", [pid]))


def keep(release):
    pid = backend()
    assert release.wait(120)
    return pid


def waiting():
    return sum(len(each.waiters) for each in list(pool._pools.values()))


def lent():
    return sum(len(each.lent) - each.opening for each in list(pool._pools.values()))


@pytest.mark.parametrize("settings", REUSING.values(), ids=REUSING)
def test_a_connection_is_reused_until_the_server_drops_it(configure, start, settings):
    configure(**settings)
    first = start(backend).result()
    assert start(backend).result() == first
    assert rows("SELECT pg_terminate_backend(%s, 30000)", [first]) == [(True,)]
    assert start(backend).result() != first


def test_with_djangos_defaults_a_job_gets_a_used_connection_with_nothing_left_in_it(
    configure, start
):
    def session():
        with databases["jobs"].cursor() as cursor:
            cursor.execute(
                "SELECT pg_backend_pid(), current_user, to_regclass('pg_temp.scratch'),"
                " current_setting('search_path'), current_setting('TimeZone')"
            )
            return cursor.fetchone(), cursor.connection.read_only

    def spoil():
        before = session()
        with databases["jobs"].cursor() as cursor:
            cursor.execute(
                "SET search_path = other; SET TIME ZONE 'Asia/Tokyo'; RESET ROLE;"
                "CREATE TEMP TABLE scratch (); SELECT pg_advisory_lock(7)"
            )
            cursor.connection.read_only, cursor.connection.row_factory = True, dict_row
        return before

    configure(options={"assume_role": "pg_read_all_data"}, TIME_ZONE="Europe/Paris")
    first = start(spoil).result()
    assert rows("SELECT pg_try_advisory_xact_lock(7)") == [(True,)]
    assert start(session).result() == first
    assert (first[0][1], first[0][4]) == ("pg_read_all_data", "Europe/Paris")


def test_with_djangos_defaults_a_task_can_still_close_its_connection(configure, start):
    def close():
        pid = backend()
        databases["jobs"].close()
        return pid

    configure()
    assert start(close).result() != start(backend).result()


def test_a_backend_that_connects_in_its_own_way_does_so_for_each_job(configure, start):
    configure(ENGINE="tests.tasks.worker.own_backend")
    assert start(backend).result() != start(backend).result()


def test_an_idle_connection_is_closed(configure, start, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    configure(CONN_MAX_AGE=None)
    pid = start(backend).result()
    wait_until(lambda: not is_open(pid))


def test_a_connection_is_reset_as_the_pools_options_say(configure, start):
    reset = []
    configure(options={"pool": {"reset": lambda driver: reset.append(driver.info.backend_pid)}})
    assert [start(backend).result()] == reset


def test_an_alias_that_is_pointed_elsewhere_gets_no_old_connection(
    configure, start, empty_database_url
):
    def in_another_database():
        wrapper = databases["jobs"]
        wrapper.settings_dict = wrapper.settings_dict | database_settings(empty_database_url)
        return backend()

    configure(CONN_MAX_AGE=600)
    assert start(backend).result() != start(in_another_database).result()


def test_a_job_waits_beyond_the_pools_timeout_and_can_be_stopped(configure, start, release, caplog):
    configure(options=ONE)
    keeper = start(keep, release)
    wait_until(lent)
    stopped, cleaning = FakeRun(), FakeRun()
    cleaning.stop, cleaning.saw_stop = "cancelled", True
    ended = [start(backend, run=run) for run in (stopped, cleaning)]
    patient = start(backend)
    wait_until(lambda: waiting() == 3 and caplog.messages)

    stopped.stop = "cancelled"
    with pytest.raises(OperationalError, match="stopped while it waited"):
        ended[0].result(30)
    assert stopped.saw_stop
    assert waiting() == 2
    connections.cancel_sql(cleaning)
    with pytest.raises(OperationalError, match="stopped while it waited"):
        ended[1].result(30)
    release.set()
    assert keeper.result(30)
    assert patient.result(30)
    assert "jobs_wait_for_connections database=jobs limit=1" in caplog.messages


def test_jobs_that_take_two_databases_in_opposite_orders_do_not_deadlock(configure, start):
    configure("one", ONE)
    configure("two", ONE)
    each_has_one = threading.Barrier(2, timeout=30)

    def both(first, second):
        backend(first)
        each_has_one.wait()
        return backend(second)

    jobs = [start(both, "one", "two"), start(both, "two", "one")]
    assert all(job.result(30) for job in jobs)


def test_a_connection_left_on_a_shared_thread_stops_nobody_and_follows_its_user(configure, start):
    configure(options=ONE)
    with ThreadPoolExecutor(1) as shared:

        def on_the_shared_thread(run):
            shared.submit(copy_context().run, backend).result()
            return len(pool.interrupt(run))

        for run in (FakeRun(), FakeRun()):
            assert start(on_the_shared_thread, run, run=run).result(30) == 1
            assert start(backend).result(30)
        shared.submit(databases.close_all)


def test_the_loops_shared_threads_cannot_all_wait_for_a_job_that_needs_one_of_them(
    configure, start, release
):
    configure(options=ONE)
    keeper = start(keep, release)
    wait_until(lent)
    assert start(connections.call_and_release, backend).result(30)
    assert not keeper.done()


def test_a_connection_closed_in_a_transaction_is_not_reused(configure, start):
    def close_half_way():
        with transaction.atomic("jobs"):
            pid = backend()
            databases["jobs"].close()
        return pid, backend()

    configure(options=ONE)
    assert len(set(start(close_half_way).result(30))) == 2


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_process_that_a_task_forks_takes_none_of_the_workers_connections(configure, start):
    def fork(idle):
        if (child := os.fork()) == 0:
            try:
                os._exit(backend() == idle)
            finally:
                os._exit(2)
        return os.waitpid(child, 0)[1]

    configure(CONN_MAX_AGE=600)
    assert start(fork, start(backend).result()).result(60) == 0


def test_a_server_that_is_not_there_fails_the_job_with_the_cause(configure, start):
    configure(HOST="127.0.0.1", PORT=free_port())
    with pytest.raises(OperationalError, match="refused"):
        start(backend).result(30)
    assert lent() == 0


@pytest.mark.slow
def test_jobs_wait_when_pgbouncer_refuses_more_clients(configure, start, release, pgbouncer_url):
    configure(**database_settings(pgbouncer_url))
    jobs = [start(keep, release) for _ in range(120)]  # It takes 100.
    wait_until(lambda: any(each.refused_at > 0 for each in list(pool._pools.values())), 90)
    release.set()
    assert all(job.result(90) for job in jobs)
