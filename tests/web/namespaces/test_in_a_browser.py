import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.auth import get_user_model
from playwright.sync_api import expect

from queues.access import Role
from queues.controls import access, limits, namespaces
from queues.controls.several import pause_queues
from queues.models import Namespace
from tests.support.deck import add_jobs, admin, colleague, target
from tests.support.visitor import url


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("scheme", "width"), [("dark", 1280), ("light", 360)])
def test_namespaces_and_several_queues_pass_axe_and_fit_the_screen(sign_in, scheme, width):
    access.grant(admin, get_user_model().objects.get(), Role.ADMIN, [])
    namespaces.create_namespace(admin, "long-" * 25, "Words " * 100)
    add_jobs(3, "mail"), limits.set_limits(colleague, target("old"), {"max_workers": 2})
    pause_queues(colleague, "default", ["a", "b", "long-" * 50], reason="deploy")
    page = sign_in(color_scheme=scheme, viewport={"width": width, "height": 800})

    def check():
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    def press(name, then, role="button"):
        page.get_by_role(role, name=name, exact=True).press("Enter")
        expect(page.get_by_role("heading", name=then, exact=True)).to_be_visible()
        check()

    page.get_by_label("All 5 queues").check()
    page.get_by_text("More", exact=True).click()
    expect(page.get_by_role("link", name="Activity")).to_be_in_viewport(ratio=0.99)
    check()
    page.keyboard.press("Escape")
    page.set_viewport_size({"width": width, "height": 480})  # The steps are taller than this.
    for verb, title in ("Pause", "Pause 5 queues"), ("Resume", "Resume 3 of 5 queues"):
        press(f"{verb} ticked", title)
        expect(page.locator("#dialog-title")).to_be_in_viewport()
        page.keyboard.press("Escape")
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(url("queue", queue="old"))
    press("Remove", "Remove old", "link")

    get_user_model().objects.update(username="on-call.engineer@example.com")
    page.goto(url("namespaces"))
    assert page.locator("#namespaces summary .name").evaluate("e => e.scrollWidth <= e.offsetWidth")
    check()
    press("Add a namespace", "Add a namespace", "link")
    page.get_by_label("Name", exact=True).fill("eu")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Added the namespace eu.")).to_be_visible()
    press("Edit eu", "Edit eu", "link")
    page.get_by_label("Retention").fill("2")
    press("Review changes", "Change eu")
    press("Back", "Edit eu")
    press("Delete", "Delete eu", "link")
    page.get_by_label("This cannot be undone").fill("eu")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Deleted the namespace eu.")).to_be_visible()
    assert not Namespace.objects.filter(name="eu")

    for path in ("token/", "token/add/"):
        page.goto(f"/admin/queues/{path}")
        check()
