import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from queues.controls.limits import set_limits
from queues.sweep import steps
from tests.support.deck import add_jobs, operator, succeed, take, target

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(page, server, client, make_user):
    client.force_login(make_user())
    url = server().url
    page.context.add_cookies(
        [{"name": name, "value": one.value, "url": url} for name, one in client.cookies.items()]
    )
    complaints = []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and complaints.append(line.text))
    yield lambda path: page.goto(url + path)
    assert not complaints


def check_accessibility(page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()


def test_an_operator_plans_a_window_ends_it_early_and_removes_it(page, visit):
    add_jobs(2, queue="mail")
    visit("/windows/")
    dialog = page.locator("#dialog")
    page.get_by_role("link", name="Add window").click()
    dialog.get_by_label("Queue", exact=True).select_option(label="mail")
    dialog.get_by_label("On a schedule").check()
    expect(dialog.get_by_label("Starts")).to_be_hidden()
    dialog.get_by_label("Cron schedule").fill("0 0 1 1-12 *")
    dialog.get_by_label("Ends").fill("28d")
    check_accessibility(page)
    dialog.get_by_role("button", name="Preview").click()
    dialog.get_by_role("button", name="Back").click()
    expect(dialog.get_by_label("Ends")).to_have_value("28d")
    dialog.get_by_label("Cron schedule").fill("0 0 * * *")
    dialog.get_by_label("Ends").fill("00:00")
    dialog.get_by_role("button", name="Preview").click()
    dialog.get_by_label("Reason").fill("backup")
    check_accessibility(page)
    dialog.get_by_role("button", name="Add window and pause now").click()

    windows = page.locator("#windows")
    expect(windows).to_contain_text("closes in")
    assert take(queue="mail") == []
    check_accessibility(page)
    windows.get_by_role("link", name="End early").click()
    dialog.locator(".button.primary").click()
    expect(windows).not_to_contain_text("closes in")
    assert len(take(queue="mail")) == 1
    windows.get_by_role("link", name="Remove").click()
    dialog.get_by_role("button", name="Remove window").click()
    expect(windows).to_contain_text("No windows are planned")

    visit("/activity/")
    expect(page.locator("#activity")).to_contain_text("ended the maintenance window on mail early")
    check_accessibility(page)


def test_charts_catch_up_without_closing_the_table_or_joining_each_refresh(page, visit):
    add_jobs(7)
    visit("/queue/?queue=default")
    page.get_by_text("Show as a table").click()
    with page.expect_response("**/queue/?queue=default") as refresh:
        succeed(*take(7))
        set_limits(operator, target(), {"max_workers": 3})
        steps.run_all()
    assert "<figure" not in refresh.value.text()
    expect(page.locator(".chart.finished figcaption")).to_contain_text("7 in all")
    expect(page.locator("#chart-rows").get_by_text("max workers from no cap to 3")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name="7 days").click()
    expect(page.locator(".chart.finished figcaption")).to_contain_text("jobs per 2h")

    visit("/")
    expect(page.get_by_role("img", name="7 finished in 15 minutes")).to_be_visible()


def test_a_long_reason_leaves_the_queues_name_on_one_line(page, visit, daily):
    daily(300, "search-index", reason="nightly backup of the cluster " * 30)
    visit("/windows/")
    assert page.locator(".windows a.name").evaluate("link => link.getClientRects().length") == 1
