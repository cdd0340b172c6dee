"""What the pages and the metrics say of jobs that gates report."""

from datetime import timedelta

import pytest
from prometheus_client import generate_latest

from queues.db.queries import now
from queues.models import Minute
from queues.reports import recent
from queues.reports.metrics import Metrics
from tests.support.deck import add_jobs, backdate, operator, succeed, take
from tests.support.totals import VENDOR_DOWN, Reporter, sweep, total
from tests.support.visitor import add_worker

EXAMPLE = {"message": "card <b>4242</b>", "traceback": "Traceback: in charge"}


@pytest.fixture
def gate(api):
    return Reporter(api("worker"))


def metrics():
    """By name, and by outcome for the finished jobs."""
    lines = generate_latest(Metrics(operator)).decode().splitlines()
    found = (line.rsplit(" ", 1) for line in lines if 'queue="default"' in line)
    return {
        name.split('outcome="')[1].split('"')[0] if "outcome=" in name else name.split("{")[0]: (
            float(value)
        )
        for name, value in found
    }


def numbers(page):
    return dict(zip(page.texts("#numbers dt"), page.texts("#numbers dd"), strict=True))


def charts(page):
    return dict(
        zip(page.texts("figcaption strong"), page.texts("figcaption > span + span"), strict=True)
    )


def test_a_failing_celery_queue_shows_everywhere(gate, me):
    gate.send(backlog=0)
    sweep()
    gate.send(
        total("succeeded", 4, task="shop.charge"),
        total("retried", 10, **VENDOR_DOWN, **EXAMPLE),
        total("failed", 2, **VENDOR_DOWN),
        backlog=7,
        scheduled=3,
    )
    Reporter(gate.api, "two").send(backlog=7, scheduled=2)
    sweep()
    overview = me.open()
    assert "default is failing" in overview.text("#verdict")
    assert overview.text(".sparkline").startswith("6 finished in 15 minutes, 2 failed")
    page = me.open("queue", queue="default")
    assert "4 attempts succeeded and 12 failed" in page.text(".page-head")
    shown = numbers(page)
    assert (shown["Scheduled"], shown["Failed"], shown["Oldest wait"]) == ("5", "2", "unknown")
    assert charts(page) == {
        "Finished": "6 in all",
        "Failed": "12 in all, 75.0% of all attempts",
        "Backlog": "peak 7",
        "Wait": "unknown",
    }
    backlogs = [row.select("td")[2:4] for row in page.html.select("#chart-rows tr")]
    assert {wait.text for backlog, wait in backlogs if backlog.text == "7"} == {"unknown"}
    failures = overview.follow("2", within='[data-label="Failed"]')
    assert failures.texts("#gate-failure-rows tbody tr:first-child > *")[:5] == [
        "shop.VendorDowncard <b>4242</b>",
        "shop.charge",
        "default",
        "2",
        "10",
    ]
    assert failures.text("pre") == "Traceback: in charge"
    assert "These jobs cannot be retried from Deck." in failures.text()
    assert "Retry" not in failures.text("button")
    assert not me.open("failures", task="another").texts("#gate-failure-rows")
    found = metrics()
    assert (found["succeeded"], found["failed"], found["deck_jobs_scheduled"]) == (4, 2, 5)
    assert not found.keys() & {"cancelled", "scheduled", "deck_oldest_wait_seconds"}


def test_a_viewer_sees_the_type_of_an_error_but_no_message_or_traceback(gate, visit):
    gate.send(total("failed", 1, **VENDOR_DOWN, **EXAMPLE))
    content = visit("viewer").open("failures").response.content.decode()
    assert "shop.VendorDown" in content
    assert "4242" not in content and "in charge" not in content


def test_a_gate_that_sends_no_totals_leaves_them_unknown(gate, me):
    gate.send(old=True)
    sweep()
    assert me.open().texts(".trend, td[data-label=Failed]")[-2:] == ["unknown", "unknown"]
    page = me.open("queue", queue="default")
    assert (numbers(page)["Scheduled"], numbers(page)["Failed"]) == ("unknown", "unknown")
    assert (charts(page)["Finished"], charts(page)["Failed"]) == ("unknown", "unknown")
    assert "succeeded" not in page.text(".page-head")
    assert "Some Celery gates do not report" in me.open("failures").text()
    assert not metrics().keys() & {"succeeded", "failed", "deck_jobs_scheduled"}

    Reporter(gate.api, "new").send(total("failed", 2), scheduled=1)
    shown = numbers(me.open("queue", queue="default"))
    assert (shown["Scheduled"], shown["Failed"]) == ("at least 1", "at least 2")
    assert metrics()["deck_jobs_finished_unknown"] == 1


def test_zeros_are_known_only_from_when_a_gate_reports_them(gate, me):
    gate.send(scheduled=0)
    sweep()
    rows = me.open("queue", queue="default").html.select("#chart-rows tr")
    finished = [row.td.get_text() for row in rows]
    assert (finished.count("0"), finished.count("unknown")) == (1, 59)
    assert (metrics()["failed"], metrics()["deck_jobs_finished_unknown"]) == (0, 0)
    backdate("deck_worker", 60, "last_seen_at")
    assert metrics()["deck_jobs_finished_unknown"] == 1


@pytest.mark.parametrize(("wait", "summary"), [(0, "unknown"), (5, "peak at least 5s")])
def test_other_minutes_do_not_give_the_peak_wait_of_an_untimed_backlog(gate, me, wait, summary):
    gate.send(backlog=200)
    sweep()
    Minute.objects.create(
        namespace="default",
        queue="default",
        minute=now().replace(second=0, microsecond=0) - timedelta(minutes=30),
        waiting=int(wait > 0),
        oldest_wait_seconds=wait,
        knew_wait=True,
    )
    assert charts(me.open("queue", queue="default"))["Wait"] == summary


def test_an_emptied_queue_keeps_no_wait_from_another_gates_earlier_report(api):
    first = Reporter(api("worker"), "one", "rq")
    first.send(backlog=1, oldest_wait_seconds=900)
    assert metrics()["deck_oldest_wait_seconds"] >= 900
    Reporter(first.api, "two", "rq").send(backlog=0)
    assert metrics()["deck_oldest_wait_seconds"] == 0


def test_a_shared_name_counts_decks_jobs_and_the_gates_together(gate, me):
    add_worker()
    add_jobs(3)
    succeed(*take(2))
    gate.send(total("succeeded", 5), backlog=10)
    sweep()
    drawn = charts(me.open("queue", queue="default"))
    assert (drawn["Finished"], drawn["Backlog"], metrics()["succeeded"]) == (
        "7 in all",
        "peak 11",
        7,
    )
    assert me.open("jobs", state="succeeded").text(".job-states [aria-current]") == "Succeeded 2"


def test_rq_falls_behind_by_its_oldest_job_and_its_gates_all_see_one_schedule(api, me):
    client = api("worker")
    for name in ("one", "two"):
        Reporter(client, name, "rq").send(backlog=5, scheduled=4, oldest_wait_seconds=90)
    assert "default is falling behind" in me.open().text("#verdict")
    assert (metrics()["deck_oldest_wait_seconds"], metrics()["deck_jobs_scheduled"]) == (90, 4)


@pytest.mark.parametrize(
    ("ended", "backlog", "knew", "behind"),
    [(10, 100, True, True), (60, 100, True, False), (10, 50, True, False), (0, 100, False, False)],
)
def test_celery_falls_behind_when_a_backlog_outlasts_a_minute(
    gate, me, monkeypatch, ended, backlog, knew, behind
):
    at = now().replace(second=0, microsecond=0)
    for age in (1, 2):
        Minute.objects.create(
            namespace="default",
            queue="default",
            minute=at - timedelta(minutes=age),
            waiting=100,
            succeeded=ended,
            knew_outcomes=knew,
        )
    monkeypatch.setattr(  # The clock may pass into the next minute.
        "queues.web.page.recent", lambda who, what, _: recent.recent(who, what, at)
    )
    gate.send(backlog=backlog, scheduled=0)
    assert ("falling behind" in me.open().text("#verdict")) is behind


def test_kafka_has_records_and_lag_but_no_outcomes(api, me):
    Reporter(api("worker"), engine="kafka").send(total("delivered", 500), backlog=40)
    sweep()
    page = me.open("queue", queue="default")
    assert "500 records delivered" in page.text(".page-head")
    assert charts(page) == {"Records": "500 in all", "Lag": "peak 40"}
    assert me.open().text("td[data-label=Failed]") == "unknown"
    assert metrics()["delivered"] == 500
    assert not metrics().keys() & {"succeeded", "failed"}
