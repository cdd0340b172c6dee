import shlex
import sys
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.auth.models import User
from playwright.sync_api import expect

from deck.site.sessions import BY_PASSWORD
from queues.models import AuditEntry
from tests.support import free_port
from tests.support.deck import PASSWORD, add_jobs
from tests.support.manual import examples

pytestmark = pytest.mark.slow


def check(page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert Axe().run(page).response["violations"] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_an_operator_signs_in_on_a_phone_and_is_told_when_they_cannot(page, server, provider):
    site = server(provider.env)
    add_jobs(queue="mail")
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(f"{site.url}/jobs/?state=waiting")
    check(page)

    page.get_by_role("link", name="Use single sign-on").click()
    page.get_by_role("link", name="Deny").click()
    expect(page.get_by_role("heading")).to_have_text("The provider did not sign you in")
    check(page)

    page.goto(f"{site.url}/jobs/?state=waiting")
    page.get_by_role("link", name="Use single sign-on").click()
    page.get_by_role("link", name="Allow").click()
    expect(page).to_have_url(f"{site.url}/jobs/?state=waiting")
    page.get_by_text("on-call (SSO)").first.click()
    page.get_by_role("button", name="Sign out").click()

    provider.stop()
    page.get_by_role("link", name="Use single sign-on").click()
    expect(page.get_by_role("heading")).to_have_text("Single sign-on is unavailable")
    assert AuditEntry.objects.filter(action="grant", subject="on-call (SSO)").count() == 1


def test_with_passwords_off_only_the_manuals_way_back_in_takes_one(
    server, spawn, provider, visit, client, sign_in_over_http, page
):
    earlier = visit("operator").client.cookies["deck_session"].value
    client.force_login(User.objects.get(), BY_PASSWORD)  # Left alone while passwords are off.
    assert client.get("/").status_code == 200
    env = provider.env | {"DECK_PASSWORD_SIGN_IN": "off"}
    site = server(env)
    assert "has been turned off" in client.get("/", follow=True).text  # Here they are on.
    assert list(User.objects.values_list("username", flat=True)) == ["operator"]

    page.context.add_cookies([{"name": "deck_session", "value": earlier, "url": site.url}])
    for path in ("/admin/", "/password/", "/admin/password_change/", "/"):
        page.goto(site.url + path)
        expect(page.get_by_role("heading")).to_have_text("Sign in")
        expect(page.get_by_label("Password")).to_have_count(0)
    for path in ("/login/", "/admin/login/", "/sign-in/"):
        token = {"csrfmiddlewaretoken": "a" * 32}
        page.context.add_cookies([{"name": "deck_csrf", "value": "a" * 32, "url": site.url}])
        form = token | {"username": "operator", "password": PASSWORD}
        answer = page.request.post(site.url + path, form=form)
        assert ("Passwords are turned off" in answer.text()) == (path == "/login/")
        assert "/login/" in page.request.get(site.url).url

    provider.stop()
    [recipe] = [one for one in examples("docs/single-sign-on.md") if "rescue" in one]
    bind = f"127.0.0.1:{free_port()}"
    env |= {"DECK_PUBLIC_URL": "https://example.com/deck", "DECK_PASSWORD": PASSWORD}
    script = f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH\n{recipe}"
    rescue = spawn("sh", "-ec", script.replace("127.0.0.1:8001", bind), env=env)
    rescue.wait_for_output(f"Deck is at http://{bind}")
    inside = sign_in_over_http(f"http://{bind}", "rescue", PASSWORD)
    assert "Role: admin" in inside.get("/").text
    assert "/login/" in inside.get(site.url).url.path
