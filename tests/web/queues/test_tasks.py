"""A queue's tasks and groups, on its page, in the verdict and in the metrics."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from prometheus_client import generate_latest

from queues.controls import namespaces, pauses
from queues.db.targets import Target
from queues.reports import tasks
from queues.reports.metrics import Metrics
from queues.sweep import steps
from tests.support.deck import add_jobs, admin, backdate, operator, principal, succeed, take
from tests.support.repairs import failed, succeeded
from tests.support.totals import VENDOR_DOWN, Reporter, sweep, total
from tests.support.visitor import add_worker


def cells(seen, row):
    return seen.texts(f'[id="{row}"] td.num')


def metrics(by=admin):
    return generate_latest(Metrics(by)).decode()


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_each_task_has_its_own_figures_and_none_from_another_namespace(visit, role):
    namespaces.create_namespace(admin, "billing")
    failed(4, task="charge", namespace="billing"), failed(task="secret", namespace="billing")
    failed(3, task="charge"), add_jobs(4, task="charge", group="c:1"), add_jobs(task="<b>mail")
    first, _ = take(2)
    backdate("deck_job", 400, "started_at")
    succeed(first)
    steps.run_all()

    seen = visit(role, ["default"]).open("queue", queue="default")
    assert cells(seen, "task-charge")[:5] == ["2", "1", "0", "3", "75% of 4"]
    assert cells(seen, "task-charge")[5].startswith("1m")
    assert cells(seen, "task-%3Cb%3Email") == ["1", "0", "0", "0", "\u2013", "\u2013"]
    assert cells(seen, "group-c%3A1") == ["2", "1"]
    assert "secret" not in seen.text() and "<b>mail" in seen.text("#tasks")
    assert len(seen.follow("2", within="#tasks").texts(".job-id")) == 2


def test_the_busiest_tasks_and_largest_groups_are_shown_and_the_rest_counted(me, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_TASKS", 2)
    monkeypatch.setattr(tasks, "MOST_GROUPS", 2)
    for name, count in {"a": 1, "b": 2, "c": 5, "d": 1}.items():
        add_jobs(count, task=name, group=f"of {name}")
    seen = me.open("queue", queue="default")
    assert seen.texts("#tasks tbody th .name") == ["b", "c"]
    assert seen.texts("#groups tbody th .name") == ["of c", "of b"]
    assert "2 quieter tasks not shown" in seen.text() and "2 more groups" in seen.text()


def test_what_gates_do_not_report_of_a_task_is_never_zero(me, api):
    gate = Reporter(api("worker"))
    gate.send(total("retried", 5, **VENDOR_DOWN), total("succeeded", 5, task="shop.charge"))
    sweep()
    assert cells(me.open("queue", queue="default"), "task-shop.charge") == ["0", "50% of 10"]
    seen = me.open()
    assert seen.text("#clause-failing") == "default is failing (task charge)"
    assert seen.html.select("#clause-failing a")[-1]["title"] == "shop.charge"
    assert 'deck_run_seconds_sum{namespace="default"' not in metrics()

    add_jobs(task="ours")
    backdate("deck_worker", 3600, "last_seen_at")
    assert cells(me.open("queue", queue="default"), "task-shop.charge") == [
        *["unknown"] * 4,
        "50% of 10 known",
        "unknown",
    ]


def test_the_verdict_names_a_failing_task_only_while_it_is_the_one(me):
    failed(9, task="charge"), failed(task="mail"), succeeded(5, task="mail")
    steps.run_all()
    seen = me.open()
    assert seen.text("#clause-failing") == "default is failing (task charge)"
    assert "(task charge)" in seen.text("title")
    failed(5, task="mail")
    steps.run_all()
    assert me.open().text("#clause-failing") == "default is failing"


def test_the_verdict_names_the_task_that_fills_the_backlog_unless_it_is_meant_to_wait(me):
    add_worker()
    add_jobs(task="mail"), add_jobs(9, task="export")
    backdate("deck_job", 120, "ready_at")
    steps.run_all()
    assert me.open().text("#clause-behind") == "default is falling behind (task export)"
    pauses.pause(operator, Target("default", task="export"))
    assert "export" not in me.open().text("#clause-behind")


def test_metrics_count_attempts_and_their_time_by_task_and_pruning_lowers_none():
    add_jobs(2, task='say "hi"')
    leases = take(2)
    backdate("deck_job", 1000, "started_at")
    succeed(*leases), failed(3, task='say "hi"')
    steps.run_all()
    backdate("deck_finished_job", 30 * 86400, "finished_at")
    steps.run_all(), steps.run_all()
    labels = '{namespace="default",queue="default",task="say \\"hi\\""} '
    read = dict(line.split(labels) for line in metrics().splitlines() if labels in line)
    assert float(read.pop("deck_run_seconds_sum")) >= 2000
    assert read == {
        "deck_attempts_succeeded_total": "2.0",
        "deck_attempts_failed_total": "3.0",
        "deck_run_seconds_count": "5.0",
    }
    assert "say" not in metrics(principal("viewer", namespaces=["billing"]))


@pytest.mark.slow
def test_on_a_phone_an_operator_follows_the_verdict_to_a_task_and_finds_a_job(sign_in):
    task = "billing.tasks.invoices.send_reminders_for_invoices_that_are_long_overdue"
    failed(8, task=task), failed(task=task, payload='{"args":["Zo\\u00eb"],"kwargs":{}}')
    succeeded(20, task="shop.mail"), add_jobs(30, task="shop.export", group="customer:7")
    steps.run_all()
    page = sign_in(viewport={"width": 375, "height": 800}, color_scheme="dark")

    def check():
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()

    check()
    page.locator("#clause-failing a").last.click()
    page.locator("tr:target").wait_for()
    check()
    page.locator("tr:target [data-label=Failed] a").click()
    page.locator("#failure-rows [data-label=Jobs] a").click()
    page.get_by_label("Argument").fill(" zoë")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**argument=*zo*")
    check()
    assert page.locator(".job-id").count() == 1
    page.get_by_label("Task", exact=True).fill("invoices")
    page.get_by_role("button", name="Filter").click()
    page.locator(".near-names a").wait_for()
    check()
