import re
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

from queues.controls.limits import set_limits
from queues.controls.pauses import pause, resume
from queues.db.queries import now
from queues.dispatch import gates
from queues.models import Engine, Minute, SampledMinute
from queues.reports import charts
from queues.reports.recent import SPARKLINE_MINUTES, recent
from queues.sweep import steps
from queues.web.queues import plots
from queues.web.queues.sparklines import sparkline
from tests.support.deck import add_jobs, backdate, fail, operator, succeed, take, target


def add_minute(minutes_ago, queue="default", namespace="default", **values):
    minute = now().replace(second=0, microsecond=0) - timedelta(minutes=minutes_ago)
    Minute.objects.create(namespace=namespace, queue=queue, minute=minute, **values)


def history(period="1h"):
    return charts.history(operator, target(), charts.PERIODS[period])


@pytest.fixture
def drawn(client, make_user):
    client.force_login(make_user("viewer"))
    return lambda **query: client.get("/queue/charts/", {"queue": "default", **query}).text


def test_what_workers_did_reaches_the_charts_and_the_sparkline():
    add_jobs(10)
    succeed(*take(3))
    fail(*take(1))
    steps.run_all()
    columns = zip(*history().buckets, strict=True)
    _, finished, failed, waiting, *_ = (list(filter(None, column)) for column in columns)
    assert (sum(finished), sum(failed), max(waiting)) == (4, 1, 6)
    lately = recent(operator, target(None), now())["default"]
    assert (sum(lately.finished), lately.failed_for_good) == (4, 1)


@pytest.mark.parametrize(("period", "finished"), [("1h", 1), ("24h", 11), ("7d", 111)])
def test_a_period_adds_up_its_own_minutes_and_keeps_their_peaks(period, finished):
    for minutes_ago, count in ((5, 1), (600, 10), (6 * 1440, 100), (7 * 1440 + 1, 1000)):
        add_minute(minutes_ago, succeeded=count, waiting=7)
    add_minute(6, waiting=9)
    add_minute(5, queue="Default", succeeded=5000)
    add_minute(5, namespace="billing", succeeded=5000)
    buckets = history(period).buckets
    assert sum(bucket.finished or 0 for bucket in buckets) == finished
    assert max(bucket.waiting or 0 for bucket in buckets) == 9


def test_shading_covers_the_queues_and_the_namespaces_pauses_and_no_future_window(daily):
    pause(operator, target(), seconds=600)
    pause(operator, target(None), seconds=900)
    pause(operator, target("other"))
    backdate("dw_task_queue_pauses", 1800, "paused_at", "deadline")
    daily(30)
    pause(operator, target(), key="deploy")
    found = history()
    (began, ended), (_, open_until) = found.paused
    assert (ended - began) // timedelta(minutes=1) == 15
    assert open_until == found.at


def test_sparklines_have_only_the_namespaces_recent_minutes():
    for number in range(5):
        add_minute(number, queue=f"q{number}", succeeded=2)
    add_minute(SPARKLINE_MINUTES, queue="old", succeeded=2)
    add_minute(0, queue="elsewhere", namespace="billing", succeeded=2)
    found = recent(operator, target(None), now())
    assert found.keys() == {f"q{number}" for number in range(5)}
    assert found["q0"].ages in ([0], [1])


def test_the_verdict_reads_five_minutes_and_the_sparkline_fifteen():
    at = now().replace(second=30, microsecond=0)
    for age, waiting in ((-1, 90), (0, 3), (1, 4), (2, 8), (4, 50), (5, 60), (14, 70), (15, 80)):
        Minute.objects.create(
            namespace="default",
            queue="default",
            minute=at.replace(second=0) - timedelta(minutes=age),
            succeeded=0 if age == 1 else 10,
            failed=age == 14,
            retried=1,
            waiting=waiting,
        )
    lately = recent(operator, target(), at)["default"]
    assert lately[:4] == (30, 4, 8, 4)
    assert "51 finished in 15 minutes, 1 failed; at most 11 a minute" in sparkline(lately)
    assert 'd="M2 20v-20M47 20v-18M52 20v-18M62 20v-18M72 20v-18"' in sparkline(lately)


@pytest.mark.parametrize(
    ("scale", "most", "labels"),
    [
        (plots.count_scale, 0, ["0", "1", "2"]),
        (plots.count_scale, 2300, ["0", "2k", "4k"]),
        (plots.count_scale, 9_000_001, ["0", "5M", "10M"]),
        (plots.duration_scale, 61, ["0s", "1m", "2m"]),
        (plots.duration_scale, 3 * 86400, ["0s", "2d", "4d"]),
    ],
)
def test_an_axis_has_round_values_that_reach_the_largest(scale, most, labels):
    assert [label for _, label in scale(most).lines] == labels


@pytest.mark.parametrize("period", ["1h", "24h", "7d"])
def test_each_chart_has_axes_shading_marks_and_its_values_in_text(drawn, settings, period):
    settings.LANGUAGE_CODE, settings.USE_THOUSAND_SEPARATOR = "de", True
    settings.TIME_ZONE = "Asia/Kathmandu"
    add_minute(3, succeeded=1200, failed=34, waiting=5678, oldest_wait_seconds=90)
    pause(operator, target())
    resume(operator, target())
    set_limits(operator, target(), {"max_workers": 4})
    html = drawn(period=period)
    figures = re.findall(r"<figure.*?</figure>", html, re.DOTALL)
    assert len(figures) == 4
    for figure in map(ElementTree.fromstring, figures):
        assert len(figure.findall(".//text[@class='time']")) >= 3
        [shade] = figure.findall(".//rect[@class='paused']")
        assert float(shade.get("width").rstrip("%")) >= plots.NARROWEST_SPAN
        assert "max workers from no cap to 4" in figure.findtext(".//g[@class='mark']/title")
    assert '<td class="num">'.join(["", "1,234</td>", "34</td>", "5,678</td>", "1m 30s"]) in html
    assert "Paused; operator changed the limits" in html
    assert "style=" not in html


def test_a_gated_queue_says_what_its_charts_leave_out(drawn):
    report = {"stopped_for": [], "running": 0, "backlog": 3}
    gates.report("default", "consumer", Engine.KAFKA, 1, {"default": report})
    assert "Some Kafka gates do not report" in drawn()
    add_jobs()
    assert "Some Kafka gates do not report" in drawn()


def test_minutes_with_no_sample_are_gaps_and_not_zeros(drawn, monkeypatch):
    at = now()
    monkeypatch.setattr(charts, "now", lambda: at)
    steps.run_all()
    backdate("deck_sweep", 3600, "ran_at")
    SampledMinute.objects.update(minute=at.replace(second=0, microsecond=0) - timedelta(minutes=3))
    minute = SampledMinute.objects.get().minute - timedelta(minutes=2)
    Minute.objects.create(namespace="default", queue="default", minute=minute, waiting=2)

    page = BeautifulSoup(drawn(), "html.parser")
    backlogs = [row.select("td")[2].text for row in page.select("#chart-rows tr")]
    assert backlogs[:6] == ["unknown"] * 3 + ["0", "unknown", "2"]
    assert page.select_one(".backlog .line")["d"] == "M54 0.0V0.0h1M56 100.0V100.0h1"
    assert page.select_one(".backlog .gap")["d"].count("M") == 3


def test_finishes_are_unknown_until_the_sweep_has_counted_them(me, drawn):
    add_jobs(2)
    steps.run_all()
    backdate("deck_sweep", 600, "ran_at")
    backdate("deck_minute", 600, "minute")
    succeed(*take(2))
    assert me.open().text("td.trend") == "unknown"
    assert [history().buckets[age].finished for age in (-1, -30)] == [None, 0]
    steps.run_all()
    assert "2 finished" in me.open().text("td.trend")
    assert "2 in all" in drawn()
