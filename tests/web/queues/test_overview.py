from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext, override_script_prefix

from queues.controls import limits, namespaces, pauses
from queues.db.queries import now
from queues.models import Minute
from queues.sweep import steps
from tests.support.deck import (
    add_jobs,
    admin,
    backdate,
    colleague,
    fail,
    principal,
    succeed,
    take,
    target,
)
from tests.support.visitor import REFRESH, add_worker, report_gate


def test_each_empty_state_has_its_own_words(me):
    assert me.open().text("h1") == "No queues yet"
    add_worker()
    assert me.open().text("h1") == "Nothing needs attention"
    assert "No queue matches" in me.open(q="nothing").text("#queues")


def test_a_row_has_the_queues_numbers(me):
    add_worker()
    add_jobs(1204)
    fail(*take())
    take(2)
    limits.set_limits(colleague, target(), {"max_workers": 2})
    backdate("deck_job", 7200, "ready_at")
    assert me.open().texts("td[data-label]") == ["1,201", "2h", "2 of 2", "1", "1"]


def test_the_verdict_names_the_trouble_and_the_tab_carries_it(me):
    add_worker(queues=["flaky", "slow", "fine", "held"])
    add_jobs(queue="slow")
    add_jobs(queue="held")
    backdate("deck_job", 120, "ready_at")
    pauses.pause(colleague, target("held"))
    add_jobs(queue="orphan")
    add_jobs(3, queue="flaky")
    fail(*take(3, "flaky"))
    add_jobs(100, queue="fine")
    fail(*take(3, "fine"))
    succeed(*take(97, "fine"))
    steps.run_all()

    seen = me.open()
    task = "(task echo)"
    says = (
        f"orphan has work and no worker, flaky is failing {task}, "
        f"slow is falling behind {task}, held is paused"
    )
    assert seen.text("h1") == says and seen.text("title").startswith(says)
    assert seen.follow("flaky", within="h1").text("h1") == "flaky"
    assert seen.texts("tbody th") == ["fine", "flaky", "held", "orphan", "slow"]


def test_old_failures_and_a_shrinking_backlog_are_no_trouble(me):
    add_worker()
    add_jobs(5)
    backdate("deck_job", 600, "ready_at")
    minute = now().replace(second=0, microsecond=0)
    here = {"namespace": "default", "queue": "default"}
    Minute.objects.create(**here, minute=minute - timedelta(minutes=10), failed=50)
    Minute.objects.create(**here, minute=minute, waiting=50)
    assert me.open().text("td.state") == "Catching up"
    assert me.open().text("h1") == "Nothing needs attention"


def test_many_troubled_queues_are_counted_and_linked_to_a_filter(me):
    add_worker()
    for name in "abc":
        add_jobs(queue=name)
    assert me.open().follow("3 queues").texts("tbody th") == ["a", "b", "c"]


def test_the_filter_ignores_case_and_stray_spaces_and_leaves_the_verdict_whole(me):
    add_worker(queues=["Emails"])
    add_jobs(queue="reports")
    seen = me.open(q=" MAIL ")
    assert seen.texts("tbody th") == ["Emails"] and "reports" in seen.text("h1")


def test_one_queue_and_a_hundred_take_the_same_queries_and_none_reads_jobs(me):
    def queries(names):
        add_worker(queues=names)
        for name in names:
            add_jobs(queue=name)
        for name in names[::10]:
            pauses.pause(colleague, target(name), seconds=600)
        with CaptureQueriesContext(connection) as captured:
            assert len(me.open().texts("tbody th")) == len(names)
        return [query["sql"] for query in captured]

    one, hundred = queries(["q0"]), queries([f"q{n}" for n in range(100)])
    assert len(one) == len(hundred)
    assert not [sql for sql in hundred if "deck_job" in sql or "deck_finished_job" in sql]


def test_a_day_old_pause_is_on_every_page(me):
    pauses.pause(colleague, target(), reason="<i>migrating</i>")
    backdate("dw_task_queue_pauses", 86400, "paused_at")
    for name in ("overview", "jobs", "failures", "workers", "windows", "activity", "banners"):
        banner = me.open(name).text("#banners")
        for says in ("on-call 1d ago", "will not resume", "<i>migrating</i>", "Drained"):
            assert says in banner, name


def test_a_banner_says_the_same_on_a_page_that_reads_only_the_paused_queues(me):
    add_jobs(3, queue="busy"), add_jobs(5, queue="other")
    take(2, "busy"), take(5, "other")
    report_gate("consumer", "gated"), report_gate("elsewhere", "other")
    for name in ("busy", "gated"):
        pauses.pause(colleague, target(name))

    def progress():
        pages = me.open(), me.open("banners"), me.open("queue", queue="other")
        [said] = {tuple(page.texts("#banners p.small")) for page in pages}
        return said

    busy, gated = progress()
    assert busy == "2 jobs still finishing."
    assert gated.startswith("0 of 1 worker confirmed; waiting for consumer.")
    pauses.pause(colleague, target(None))
    assert "0 of 2 workers confirmed" in progress()[0] and "7 jobs" in progress()[0]


def test_what_people_wrote_stays_text_in_rows_banners_charts_and_suggestions(me):
    name, setter, mover = (f'"><u>{word}' for word in ("queue", "setter", "mover"))
    add_jobs(queue=name)
    limits.set_limits(principal("operator", setter), target(name), {"max_workers": 2})
    pauses.pause(principal("operator", setter), target(name), seconds=600, reason='"><u>why')
    pauses.pause(principal("operator", mover), target(name), seconds=900)
    overview, queue, jobs = me.open(), me.open("queue", queue=name), me.open("jobs")
    assert all(text in overview.text("td.state") for text in (setter, mover, '"><u>why'))
    assert setter in queue.text("#chart-rows")
    assert [option["value"] for option in jobs.html.select("#queue-names option")] == [name]
    assert not [page.url for page in (overview, queue, jobs) if page.html.select("u")]


def test_a_filter_suggests_the_queues_of_the_overview_even_before_a_sweep(me):
    add_jobs(queue="b"), add_worker(queues=["c"]), pauses.pause(colleague, target("A"))
    add_jobs(queue="foreign", namespace="billing")
    suggested = [option["value"] for option in me.open("activity").html.select("datalist option")]
    assert suggested == me.open().texts("tbody th") == ["A", "b", "c"]


def test_many_pauses_fold_into_one_summary_but_pause_all_stays_in_sight(me):
    for name in "abc":
        pauses.pause(colleague, target(name))
    pauses.pause(colleague, target(None))
    seen = me.open()
    assert "All queues in default paused" in seen.text("#banners > div")
    assert seen.text("#banners summary").startswith("3 pauses on a, b, c")
    assert len(seen.texts("#banners details .pause")) == 3


def test_a_pause_in_another_namespace_is_mentioned(me):
    namespaces.create_namespace(admin, "billing")
    pauses.pause(colleague, target("invoices", "billing"))
    assert me.open().follow("1 pause in billing").text("h1") == "invoices is paused"


def test_the_sweeps_age_is_shown_only_when_it_is_late(me):
    steps.run_all()
    backdate("deck_sweep", -3600, "ran_at")
    assert not me.open().text("#sweep")
    backdate("deck_sweep", 3600 + 7200, "ran_at")
    assert "last ran 2h ago" in me.open().text("#sweep")


def test_a_refresh_does_not_swallow_another_tabs_message(me):
    me.client.post(*me.open("pause", queue="a").form("Pause queue"))
    assert "Pause set" not in me.open(headers=REFRESH).text()
    assert "Pause set" in me.open().text()


def test_links_follow_the_prefix_of_each_request(me):
    for prefix in ("/", "/deck/", "/"):
        with override_script_prefix(prefix):
            response = me.client.get("/")
        assert f'href="{prefix}failures/?namespace=default"' in response.text


def test_a_projects_locale_and_naive_times_change_nothing(me, settings):
    add_jobs(1200)
    limits.set_limits(colleague, target(), {"max_workers": 1500})
    pauses.pause(colleague, target(), seconds=7200 + 90)
    settings.USE_I18N = settings.USE_THOUSAND_SEPARATOR = True
    settings.LANGUAGE_CODE, settings.USE_TZ, settings.TIME_ZONE = "de", False, "Asia/Tokyo"
    seen = me.open()
    assert "1,200" in seen.texts("td") and "ends in 2h" in seen.text("#banners")
    form = me.open("limits", queue="default")
    form.press("Review changes", rate_limit="5", rate_period_seconds="3600").press("Change limits")
    assert me.open("queue", queue="default").texts("#limits dd")[:2] == ["1,500", "5 per hour"]


def test_a_rate_limit_does_not_read_as_shared_with_all_queues(me):
    limits.set_limits(colleague, target(), {"rate_limit": 3, "rate_period_seconds": 1})
    pauses.pause(colleague, target(None))
    assert me.open().text("td.state") == "Paused, drained with all queues · 3 per second"


def test_pause_all_is_not_offered_while_all_is_paused(me):
    def offered():
        return me.open().texts(".toolbar [data-live] a")

    assert offered() == ["Pause by name", "Pause all"]
    pauses.pause(colleague, target(None), key="deploy")
    assert offered() == ["Pause by name", "Add a pause on all"]
    pauses.pause(colleague, target(None), seconds=600)
    assert offered() == ["Pause by name", "Change the pause on all"]
    pauses.pause(colleague, target(None))
    assert offered() == ["Pause by name"]
