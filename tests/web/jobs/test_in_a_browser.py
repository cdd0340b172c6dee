import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from queues.controls.pauses import pause
from queues.models import FinishedJob, Job
from tests.support import wait_until
from tests.support.deck import add_jobs, operator, target
from tests.support.repairs import confirm, failed, preview, sign_in, succeeded

pytestmark = pytest.mark.slow


@pytest.fixture
def url(server, make_user):
    make_user("admin")
    return server().url


def test_ticks_typing_and_the_dialog_stay_while_the_numbers_move(url, page):
    ids = failed(3)
    sign_in(page, f"{url}/jobs/?state=failed", "admin")
    rows, states = page.locator("tbody tr"), page.get_by_role("navigation", name="States")

    def more_fail(total):
        failed()
        expect(states).to_contain_text(f"Failed {total}")

    more_fail(4)
    expect(rows).to_have_count(4)
    page.get_by_label(f"Tick job {ids[0]}").check()
    page.get_by_label(f"Tick job {ids[1]}").check()
    page.mouse.move(0, 0)
    page.get_by_label("Task").fill("half typ")
    more_fail(5)
    expect(page.get_by_label("Task")).to_be_focused()
    expect(page.get_by_label("Task")).to_have_value("half typ")
    expect(page.get_by_text("2 ticked")).to_be_visible()
    expect(rows).to_have_count(4)

    page.get_by_role("button", name="Retry…", exact=True).click()
    page.get_by_label("Reason").fill("vendor is ba")
    more_fail(6), more_fail(7)
    expect(page.get_by_label("Reason")).to_be_focused()
    expect(page.get_by_label("Reason")).to_have_value("vendor is ba")
    page.get_by_role("button", name="Retry 2 jobs").click()
    expect(page.get_by_text("All 5 failed jobs")).to_be_visible()
    assert sorted(Job.objects.values_list("id", flat=True)) == ids[:2]

    page.get_by_label("Tick every job on this page").check()
    page.get_by_role("button", name="Purge…").click()
    expect(page.get_by_role("link", name="Cancel", exact=True)).to_be_focused()
    page.get_by_label("This cannot be undone").fill("default")
    page.get_by_role("button", name="Purge 5 jobs").click()
    expect(page.get_by_text("No failed jobs")).to_be_visible()
    assert not FinishedJob.objects.exists()


@pytest.mark.parametrize("script", [True, False])
def test_a_long_retry_needs_no_javascript_and_no_open_tab(url, browser, script):
    failed(2500)
    page = browser.new_page(java_script_enabled=script)
    sign_in(page, f"{url}/jobs/?state=failed", "admin")
    page.get_by_role("button", name="Retry…", exact=True).click()
    page.get_by_role("button", name="Retry 2,500 jobs").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.close()
    wait_until(lambda: Job.objects.count() == 2500)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_the_pages_pass_axe_and_fit_the_screen(url, browser, scheme, width):
    long = "x" * 200
    [retried, broken] = failed(2, long, message=long, task=long, payload=f'["{long}"]')
    [fine], _ = succeeded(result="[1]"), add_jobs()
    pause(operator, target(long), reason="vendor outage")
    repair = confirm(preview("retry", [retried]))
    page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    sign_in(page, f"{url}/jobs/", "admin")

    def check():
        assert Axe().run(page).response["violations"] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    for path in [
        "jobs/?state=failed",
        "jobs/?state=waiting&since=soon",
        "jobs/find/?id=nothing",
        "failures/",
        f"repairs/{repair.id}/",
        *(f"jobs/{job_id}/" for job_id in (retried, fine, broken)),
    ]:
        page.goto(f"{url}/{path}")
        check()
    page.get_by_role("button", name="Edit and retry…").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    check()
