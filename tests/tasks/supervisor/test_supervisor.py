"""The supervisor's decisions, with children that only sleep, so that the test writes their part."""

import threading
import time
from types import SimpleNamespace

import psutil
import pytest
from django.db import OperationalError

from queues.models import FinishedJob, Job
from queues.tasks.supervisor import positions
from queues.tasks.supervisor.children import Program
from queues.tasks.supervisor.supervisor import Supervisor
from queues.tasks.worker.shared import Phase, clock
from tests.support import wait_until
from tests.support.deck import add_jobs, take


@pytest.fixture
def supervisor():
    options = SimpleNamespace(
        processes=2, concurrency=4, namespaces=["default"], reload=True, liveness_file=None
    )
    supervisor = Supervisor(Program(["/bin/sleep", "600"], {}), options)
    supervisor.leases.is_alive = lambda: True  # `settle` does its work on this thread.
    yield supervisor
    for child in supervisor._children():
        child.kill()
        child.process.wait()
        child.close()


def serve(supervisor):
    supervisor._tick()
    [child] = supervisor._children()
    child.shared.phase = Phase.SERVING
    return child


def record(child, *attempts):
    for entry, (job, attempt) in zip(child.shared.entries, attempts, strict=False):
        child.shared.words[entry], child.shared.words[entry + 1] = job, attempt


def settle(supervisor):
    while not supervisor.leases.inbox.empty():
        supervisor.leases.inbox.get()[1]()


def test_of_a_dead_childs_leases_only_those_that_had_not_begun_go_back_uncharged(supervisor):
    child = serve(supervisor)
    running, ended, unbegun = add_jobs(3)
    take(3)
    Job.objects.update(worker=child.name)
    record(child, (running, 1), (ended, -1))
    child.kill()
    child.process.wait()
    supervisor._tick()
    settle(supervisor)

    assert list(Job.objects.values_list("id", "state", "spent")) == [(unbegun, "waiting", 0)]
    messages = {job.id: job.errors[0]["message"] for job in FinishedJob.objects.all()}
    assert "This was the only job running" in messages[running]
    assert "its outcome was not yet stored" in messages[ended]


def test_a_process_that_cannot_be_made_harms_no_other_and_is_tried_ever_more_slowly(
    supervisor, monkeypatch
):
    healthy = serve(supervisor)
    supervisor.program = Program(["/no/such/python"], {})
    monkeypatch.setattr(positions, "time", SimpleNamespace(monotonic=lambda: 0))
    position, descriptors, waits = supervisor.positions[1], psutil.Process().num_fds(), []
    for _ in range(20):
        position.start_at = 0
        assert supervisor._tick()
        waits.append(position.start_at)

    assert waits[:7] == [0, 1, 3, 7, 15, 30, 30]
    assert supervisor._children() == [healthy]
    assert psutil.Process().num_fds() < descriptors + 20


def test_after_a_change_one_child_shows_that_the_code_loads_before_the_others_start(supervisor):
    old = serve(supervisor)
    supervisor._on_change("shop.py")
    wait_until(lambda: supervisor._tick() and old not in supervisor._children())
    assert supervisor.positions[1].children == []


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_frozen_child_is_killed_only_for_a_job_that_still_runs(supervisor, has_ended):
    child = serve(supervisor)
    record(child, (1, -1 if has_ended else 1), (2, 1))
    child.shared.python_ran_at, child.frozen_on = clock() - 60_000, (1, time.monotonic() - 60)
    supervisor._kill_frozen()
    assert child.killed_frozen != has_ended


@pytest.mark.parametrize(("position", "touched"), [(0, False), (-1, True)])
def test_failed_starts_fail_the_probe_unless_they_were_for_jobs_that_run_alone(
    supervisor, tmp_path, position, touched
):
    supervisor.options.liveness_file = alive = tmp_path / "alive"
    supervisor.positions[position].failed_starts = 3
    supervisor._show_life()
    assert alive.exists() == touched


def test_a_database_that_stops_with_the_supervisor_is_not_said_to_delay_it(
    supervisor, monkeypatch, caplog
):
    stopped, tries = threading.Event(), []

    def settle_without_a_database(death):
        stopped.wait(60)
        tries.append(death)
        if len(tries) == 1:
            raise OperationalError("the server closed the connection")

    monkeypatch.setattr("signal.signal", lambda *_: None)
    supervisor.leases._settle = settle_without_a_database
    supervisor.program = Program(["/bin/sh", "-c", "exit 1"], {})
    supervisor.options.reload, supervisor.options.grace = False, None
    assert supervisor.run() == 1
    stopped.set()
    wait_until(lambda: len(tries) == 2)
    assert "supervisor_delayed" not in caplog.text
