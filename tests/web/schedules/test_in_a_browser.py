import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from queues.models import Job
from tests.support.deck import report, take
from tests.support.recurring import TASK, declared, occur, start_worker, stop_worker

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("width", [1280, 375])
def test_an_operator_follows_the_verdict_runs_a_task_and_switches_it_off(sign_in, width):
    gone = "billing.tasks.invoices.send_reminders_for_invoices_that_are_long_overdue"
    start_worker("a", declared(zone="Europe/Berlin"))
    start_worker("b", declared(task=gone, queue="emails"))
    stop_worker("b")
    occur(seconds_ago=3600)
    report(take(), error={"type": "ValueError", "message": "no"}, final=True)

    page = sign_in(viewport={"width": width, "height": 800})
    page.locator("#clause-schedules a").click()
    row = page.get_by_role("row").filter(has_text=TASK)
    expect(row).to_contain_text("failed")
    for verb, then in ("Run now", "has yet to start"), ("Switch off", "Switched off by operator"):
        row.get_by_role("link", name=verb).click()
        page.get_by_label("Reason").fill("the figures are wrong")
        page.get_by_role("button", name=verb).click()
        expect(row).to_contain_text(then, timeout=30_000)
    assert Job.objects.count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for link in page.get_by_role("navigation", name="Sections").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=0.99)
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()
