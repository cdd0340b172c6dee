"""A form that is sent twice acts once, and the second answer, which is the one seen, is true."""

import copy
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from playwright.sync_api import expect

from queues.access import principal_for_token
from queues.controls import access
from queues.models import AuditEntry, Token
from tests.support import wait_until
from tests.support.deck import PASSWORD, admin, backdate
from tests.support.races import blocked, connect
from tests.support.visitor import Seen

TOKENS = "/admin/queues/token/"
NEW = "a different phrase"
CHANGE = {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW}


@pytest.fixture
def client(client, make_user):
    client.force_login(make_user("admin"))
    return client


def hidden(client, path):
    fields = Seen(client, client.get(path)).html.select("form [type=hidden]")
    return {field["name"]: field.get("value", "") for field in fields}


def same_cookies(client):
    other = Client()
    other.cookies = copy.deepcopy(client.cookies)
    return other


def secrets(response):
    return re.findall(r'value="(deck_[\w-]+)"', response.text)


def test_a_repeated_create_token_shows_the_same_secret_but_only_at_once(client):
    form = hidden(client, f"{TOKENS}add/") | {"name": "ci", "role": "viewer"}
    [first], [second] = (secrets(client.post(f"{TOKENS}add/", form)) for _ in range(2))
    assert first == second and principal_for_token(first).label == "ci"
    assert AuditEntry.objects.filter(action="create_token").count() == 1

    assert "exists" in client.post(f"{TOKENS}add/", form | {"role": "admin"}).text
    backdate("deck_token", 301, "created_at")
    assert not secrets(client.post(f"{TOKENS}add/", form))
    access.revoke_token(admin, "ci")
    refused = client.post(f"{TOKENS}add/", form)
    assert "already" in refused.text and not secrets(refused)


def test_a_repeated_revoke_says_so_and_spares_a_new_token_of_that_name(client, make_token):
    make_token(name="ci")
    path = f"{TOKENS}{Token.objects.get().id}/revoke/"
    assert "Revoked ci." in client.post(path, {"name": "ci"}, follow=True).text
    secret = make_token(name="ci")

    assert "ci was already revoked." in client.post(path, {"name": "ci"}, follow=True).text
    assert principal_for_token(secret)


def test_two_changes_of_password_at_once_make_one_and_leave_the_person_signed_in(client):
    form = hidden(client, "/password/") | CHANGE
    with connect() as other:
        other.execute("SELECT FROM auth_user FOR UPDATE")
        sent = [blocked(same_cookies(client).post, "/password/", form) for _ in range(2)]

    for answer in [future.result(30) for future in sent]:
        assert "Your password has been changed" in answer.client.get(answer.url).text
    assert AuditEntry.objects.filter(action="set_password").count() == 1


def test_an_old_password_form_signs_nobody_in_without_the_new_password(client):
    form = hidden(client, "/password/") | CHANGE
    late = same_cookies(client)
    client.post("/password/", form)

    answer = late.post("/password/", form | {"new_password1": "a guess"}, follow=True)
    assert answer.wsgi_request.path == "/login/"


@pytest.mark.slow
@pytest.mark.parametrize("scripts", [True, False], ids=["scripts", "no scripts"])
def test_a_double_click_over_a_slow_link_acts_once_and_shows_the_result(
    server, browser, make_user, scripts
):
    make_user("admin")
    page = browser.new_page(base_url=server().url, java_script_enabled=scripts)
    page.goto(f"{TOKENS}add/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    # Answers are kept back until the second click has been made.
    link, answers = page.context.new_cdp_session(page), []
    link.on("Fetch.requestPaused", lambda answer: answers.append(answer["requestId"]))

    def double_click(button):
        box = page.get_by_role("button", name=button).bounding_box()
        link.send("Fetch.enable", {"patterns": [{"requestStage": "Response"}]})
        answers.clear()
        for clicks in (1, 1 if scripts else 2):
            page.mouse.click(box["x"] + 5, box["y"] + 5)
            wait_until(lambda: page.wait_for_timeout(10) or len(answers) >= clicks)  # noqa: B023
        assert len(answers) == clicks
        link.send("Fetch.disable")

    page.get_by_label("Name:").fill("ci")
    double_click("Create token")
    assert principal_for_token(page.get_by_role("textbox", name="Token").input_value())

    page.goto(f"{TOKENS}{Token.objects.get().id}/revoke/")
    page.get_by_label("to confirm").fill("ci")
    double_click("Revoke token")
    expect(page.locator(".messagelist")).to_contain_text(re.compile("Revoked|already revoked"))

    page.goto("/password/")
    for name, value in CHANGE.items():
        page.locator(f"[name={name}]").fill(value)
    double_click("Change password")
    expect(page.get_by_text("Your password has been changed")).to_be_visible()
    assert User.objects.get().check_password(NEW)
    actions = AuditEntry.objects.filter(actor_type="auth:user").order_by("id")
    assert [entry.action for entry in actions] == ["create_token", "revoke_token", "set_password"]
