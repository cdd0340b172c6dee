"""A lease whose worker leaves, never hears of it, or has no web process to renew it at."""

from datetime import timedelta

import pytest

from queues.db import queries
from queues.models import FinishedJob, Job, Sweep
from queues.sweep import steps
from tests.support import deck, wait_until

SDK = {"sdk_version": "durable-workflow-python/2.12.0"}
PROMISES = [SDK, {"renews_before_running": True}]
SAYS_NOTHING = [{}, {"sdk_version": "durable-workflow-python/2.9.0"}]


@pytest.fixture
def worker(api):
    api().start()
    return api("worker")


def leave(worker):
    assert worker.call("DELETE", "/api/worker/registrations/w")["outcome"] == "deregistered"


def fall_silent(worker):
    steps.run_all()
    deck.backdate("deck_job", 3600, "lease_expires_at")
    deck.backdate("deck_sweep", 3600, "gap_began_at", "gap_ended_at")
    sweep()


def sweep():
    """With no gap since the last one, however slow the machine is."""
    step = next(one for one in steps.STEPS if one.name == "zombies")
    Sweep.objects.filter(step=step.name).update(ran_at=queries.now() + timedelta(hours=1))
    steps.run_step(step)


@pytest.mark.parametrize("registration", SAYS_NOTHING)
def test_a_job_that_may_be_running_stays_with_a_worker_that_deregisters(worker, registration):
    worker.register(**registration)
    task = worker.poll()["task"]
    leave(worker)
    worker.register("next")
    assert worker.poll("next")["task"] is None
    assert worker.report(task, "complete")["recorded"]


@pytest.mark.parametrize("end", [leave, fall_silent])
@pytest.mark.parametrize("registration", PROMISES)
def test_a_lease_that_cannot_have_begun_goes_back_uncharged(api, worker, registration, end):
    api().start()
    worker.register(**registration)
    lost, begun = worker.poll()["task"], worker.poll()["task"]
    assert worker.report(begun, "renew-lease")["can_continue"]
    worker.register(**registration)  # It restarts.
    end(worker)

    assert not worker.report(lost, "renew-lease")["can_continue"]
    worker.register("next")
    again = worker.poll("next")["task"]
    assert (again["task_id"], again["attempt_number"]) == (lost["task_id"], 1)
    assert worker.poll("next")["task"] is None


def test_a_promise_does_not_cover_leases_from_before_it(worker):
    worker.register()
    worker.poll()
    worker.register(**SDK)
    leave(worker)
    fall_silent(worker)
    assert FinishedJob.objects.get().error_type == "zombie"


def web_processes_stopped(seconds):
    """As if that long ago, just after the last heartbeat."""
    deck.backdate("deck_job", seconds, "heartbeat_at", "lease_expires_at")
    Sweep.objects.filter(step="serving").update(ran_at=queries.now() - timedelta(seconds=seconds))


def test_http_jobs_wait_for_a_web_process_and_then_get_one_more_timeout(worker):
    worker.register()
    steps.run_all()
    worker.poll()
    deck.add_jobs(), deck.take()
    steps.run_step(steps.SERVING)

    web_processes_stopped(400)
    sweep()
    assert (Job.objects.get().engine, FinishedJob.objects.get().engine) == ("http", "django")

    steps.run_step(steps.SERVING)
    sweep()
    assert Job.objects.get().lease_expires_at > queries.now()
    fall_silent(worker)
    assert not Job.objects.exists()


@pytest.mark.slow
def test_deck_serve_notes_that_it_is_serving_and_other_sweeps_do_not(server):
    steps.run_all()
    noted = Sweep.objects.filter(step="serving")
    assert not noted.exists()
    server()
    wait_until(noted.exists)


@pytest.mark.parametrize(("stopped", "renewed"), [(4000, 400), (90_000, 90_000)])
def test_they_do_not_wait_for_one_that_was_replaced_or_has_been_gone_a_day(
    worker, stopped, renewed
):
    worker.register()
    steps.run_all()
    worker.poll()
    steps.run_step(steps.SERVING)
    web_processes_stopped(stopped)
    deck.backdate("deck_job", renewed - stopped, "heartbeat_at", "lease_expires_at")
    sweep()
    assert FinishedJob.objects.get().error_type == "zombie"
