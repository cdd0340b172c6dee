import pytest
from django.db import connections

from tests.support import require_program


@pytest.fixture
def browser(monkeypatch):
    """One for each test: while Playwright runs, its event loop occupies the thread."""
    from playwright.sync_api import expect, sync_playwright

    chromium = require_program("chromium")
    # Django takes that loop for async code, and would refuse the test's own queries.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()
        connections.close_all()  # Those made under the loop are out of reach once it ends.


@pytest.fixture
def page(browser):
    return browser.new_page()
