import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from queues.controls.limits import set_limits
from queues.controls.pauses import pause
from queues.db.targets import Target
from queues.models import NarrowLimit
from tests.support.deck import add_jobs, colleague, fail, take
from tests.support.visitor import add_worker, report_gate

pytestmark = pytest.mark.slow

TASK = "shop.billing.tasks.send_the_monthly_invoice"


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_an_operator_pauses_a_task_and_limits_a_group(sign_in, width, scheme):
    add_worker()
    report_gate("celery@1", "mail")
    *_, job = add_jobs(5, task=TASK, group="customer:7")
    fail(*take())
    take()
    pause(colleague, Target("default", group="customer:9"), reason="Flooding", seconds=900)
    set_limits(colleague, Target("default", task="shop.tasks.resize"), {"max_workers": 2})
    page = sign_in(viewport={"width": width, "height": 900}, color_scheme=scheme)
    dialog = page.locator("#dialog")

    def check():
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()

    page.goto("/queue/?queue=default")
    page.get_by_role("link", name=f"Pause task {TASK}").click()
    expect(dialog).to_contain_text("Celery is not covered")
    check()
    dialog.get_by_role("button", name="Pause task").click()
    expect(page.locator("#tasks .badge.held")).to_have_text("Paused")
    check()

    page.goto("/")
    page.get_by_role("link", name="Pause by name").click()
    dialog.get_by_role("link", name="a group").click()
    dialog.get_by_label("Group name").fill("customer7")
    dialog.get_by_role("button", name="Set limits").click()
    dialog.get_by_role("link", name="customer:7").click()
    expect(dialog).to_contain_text("Limits of group customer:7")
    dialog.get_by_label("Max workers").fill("1")
    dialog.get_by_role("button", name="Review changes").click()
    expect(dialog).to_contain_text("This wins over")
    check()
    dialog.get_by_role("button", name="Change limits").click()
    expect(page.locator("#narrow")).to_contain_text("Max workers 1")
    assert NarrowLimit.objects.get(group="customer:7").max_workers == 1
    check()

    for path in "/failures/", f"/jobs/{job}/", "/tasks-and-groups/":
        assert page.goto(path).ok
        check()
    page.get_by_role("link", name=f"Resume task {TASK}").click()
    expect(dialog).to_contain_text("3 jobs are waiting")
    check()
