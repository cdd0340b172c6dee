import pytest
from django.test.testcases import LiveServerThread

from tests.support.deck import PASSWORD


@pytest.fixture
def site():
    """The site on a thread of this process, which starts far sooner than `deck serve`."""
    thread = LiveServerThread("127.0.0.1", static_handler=lambda application: application)
    thread.daemon = True
    thread.start()
    thread.is_ready.wait()
    yield f"http://127.0.0.1:{thread.port}"
    thread.terminate()


@pytest.fixture
def sign_in(site, browser, make_user):
    """A new tab, signed in as an operator. A script error or a CSP violation fails the test."""
    make_user("operator")
    faults = []

    def sign_in(before=lambda page: None, base_url=site, **options):
        page = browser.new_page(base_url=base_url, **options)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        before(page)
        page.goto("/")
        page.get_by_label("Username").fill("operator")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_selector("#verdict")
        return page

    yield sign_in
    assert not faults
