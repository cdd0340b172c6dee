"""`deck serve` with no session state and no notifications."""

import psycopg
import pytest
from bs4 import BeautifulSoup

from queues.dispatch import wakeups
from queues.models import AuditEntry, Count, FinishedJob
from tests.support import wait_until
from tests.support.deck import state, target
from tests.support.races import in_thread

pytestmark = pytest.mark.slow


@pytest.fixture
def pooled(pgbouncer_url, server):
    return server({"DATABASE_URL": pgbouncer_url})


def long_poll(request, *args, **kwargs):
    """Start a long poll, and return its future once a later, shorter one has come and gone."""
    future = in_thread(request, *args, wait=60, **kwargs)
    request(*args, wait=1, **kwargs)
    assert not future.done()
    return future


def test_notifications_really_are_lost(pgbouncer_url, database_url):
    with (
        psycopg.connect(pgbouncer_url, autocommit=True) as pooled,
        psycopg.connect(database_url, autocommit=True) as direct,
    ):
        for listener in (pooled, direct):
            listener.execute("LISTEN deck")
        wakeups.wake(target())
        assert list(direct.notifies(timeout=60, stop_after=1))
        assert not list(pooled.notifies(timeout=0.5))


def test_the_pages_show_and_change_the_controls(pooled, signed_in, api):
    visitor = signed_in(pooled)
    api(url=pooled.url).start()

    form = BeautifulSoup(visitor.get("/pause/?queue=default").text, "html.parser")
    form = form.select_one("[name=confirmed]").find_parent("form")
    hidden = {field["name"]: field.get("value", "") for field in form.select("[type=hidden]")}
    visitor.post(form["action"], data=hidden | {"reason": "the vendor is down"})

    assert [hold.reason for hold in state().holds] == ["the vendor is down"]
    for path in ("/", "/queue/?queue=default", "/workers/", "/jobs/", "/activity/", "/windows/"):
        page = visitor.get(path, follow_redirects=True)
        assert (path, page.status_code) == (path, 200)
        assert "the vendor is down" in page.text
    assert visitor.get("/admin/queues/auditentry/").status_code == 200


def test_long_polls_hear_of_a_job_a_resume_and_a_freed_slot(pooled, api):
    operator, worker = api(url=pooled.url), api("worker", url=pooled.url)
    worker.register()
    operator.limit(max_workers=1)

    poll = long_poll(worker.poll)
    operator.start()
    first = poll.result(90)["task"]

    operator.start()
    poll = long_poll(worker.poll)
    worker.report(first, "complete")
    worker.report(poll.result(90)["task"], "complete")

    operator.pause()
    operator.start()
    poll = long_poll(worker.poll)
    operator.resume()
    assert poll.result(90)["task"]["attempt_number"] == 1


def test_a_gates_watch_hears_of_a_pause_and_its_confirmation_counts(pooled, api):
    operator, gate = api(url=pooled.url), api("worker", url=pooled.url)

    def report(sequence, stopped_for):
        queues = {"default": {"stopped_for": stopped_for, "running": 0}}
        body = {"worker_id": "gate", "engine": "rq", "sequence": sequence, "queues": queues}
        return gate.send_to("/api/gates/report", **body)["version"]

    def watch(version, wait):
        body = {"queues": ["default"], "version": version, "timeout_seconds": wait}
        return gate.send_to("/api/gates/watch", **body)

    watching = long_poll(watch, report(1, []))
    operator.pause()
    [hold] = watching.result(45)["holds"]["default"]  # Sooner than its own timeout would answer.
    assert not operator.dispatch()["drained"]

    report(2, [hold["version"]])
    assert operator.dispatch()["drained"]


def test_the_sweep_recovers_zombies_ends_pauses_and_folds_counts(pooled, api):
    operator, worker = api(url=pooled.url), api("worker", url=pooled.url)
    operator.limit(zombie_timeout_seconds=5)
    operator.start()
    worker.register()
    assert worker.poll()["task"]
    operator.pause(duration_seconds=1)

    wait_until(FinishedJob.objects.filter(error_type="zombie").exists, 90)
    wait_until(Count.objects.filter(state="failed", total=1).exists)
    assert AuditEntry.objects.filter(action="expire").count() == 1
    assert "sweep_" not in pooled.process.output()
