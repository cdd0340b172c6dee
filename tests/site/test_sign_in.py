from datetime import timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from axes.models import AccessAttempt
from django.db import OperationalError
from django.db.models import F
from django.test import Client

from deck.site import accounts
from queues.access import Role

PASSWORD = "correct horse battery"


@pytest.fixture(autouse=True)
def person():
    person = accounts.new_user("on-call")
    accounts.save_new_user(person, PASSWORD, Role.VIEWER, [])
    return person


def attempt(client, password=PASSWORD, username="on-call", path="/login/", **extra):
    return client.post(path, {"username": username, "password": password}, **extra)


def is_signed_in(client):
    return "_auth_user_id" in client.session


def test_signing_in_returns_to_the_page_asked_for_but_never_to_another_site(client):
    assert attempt(client, path="/login/?next=/password/").url == "/password/"
    assert attempt(client, path="/login/?next=https://elsewhere.example/").url == "/"


def test_signing_out_takes_a_post(client):
    attempt(client)

    assert client.get("/logout/").status_code == 405
    assert client.post("/logout/").url == "/login/"
    assert not is_signed_in(client)


def test_five_wrong_passwords_lock_that_name_at_that_address_for_five_minutes(client):
    for _ in range(5):
        attempt(client, "wrong", username=" on-call ")

    locked = attempt(client)
    assert locked.status_code == 429
    assert "5 minutes" in locked.text.replace("\xa0", " ")
    assert not is_signed_in(client)
    assert attempt(Client(), REMOTE_ADDR="203.0.113.9").status_code == 302

    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=5))
    assert attempt(client).status_code == 302


def test_without_a_proxy_a_forwarded_address_is_not_believed(client):
    for n in range(5):
        attempt(client, "wrong", HTTP_X_FORWARDED_FOR=f"203.0.113.{n}")

    assert attempt(client).status_code == 429


def test_the_apps_sign_in_page_exists_only_in_a_project_that_chose_it(client, settings):
    assert attempt(client, path="/sign-in/").status_code == 404
    settings.LOGIN_URL = "queues:sign_in"
    assert attempt(client, path="/sign-in/").url == "/"


def test_the_admin_has_no_sign_in_of_its_own(client):
    assert client.get("/admin/", follow=True).redirect_chain[-1][0] == "/login/?next=/admin/"
    attempt(client, path="/admin/login/")
    assert not is_signed_in(client)

    attempt(client)
    assert client.get("/admin/", follow=True).status_code == 403


@pytest.mark.parametrize("username", ["x" * 1000, "a\x00b", "", "<script>"])
def test_a_strange_username_is_just_a_failed_sign_in(client, username):
    response = attempt(client, username=username)

    assert response.status_code == 200
    assert response.context["form"].errors
    assert "<script>" not in response.text


def test_people_change_their_own_password(client, person):
    attempt(client)
    new = {"new_password1": "a different phrase", "new_password2": "a different phrase"}

    assert client.post("/password/", {"old_password": "wrong", **new}).status_code == 200
    assert client.post("/password/", {"old_password": PASSWORD, **new}).status_code == 302

    person.refresh_from_db()
    assert person.check_password("a different phrase")


@pytest.mark.parametrize(("path", "status"), [("/login/", 200), ("/no/such/page", 404)])
def test_site_pages_have_a_strict_content_policy(client, path, status):
    response = client.get(path)

    assert response.status_code == status
    assert "default-src 'none'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]


def test_a_stale_form_says_that_nothing_was_changed():
    response = attempt(Client(enforce_csrf_checks=True))

    assert response.status_code == 403
    assert "Nothing was changed" in response.text


def test_signing_in_during_a_database_outage_is_a_clear_503(client, monkeypatch):
    def refuse():
        raise OperationalError("connection refused")

    monkeypatch.setattr("django.db.connection.ensure_connection", refuse)
    response = attempt(client)

    assert response.status_code == 503
    assert "cannot reach its database" in response.text


@pytest.mark.slow
def test_sign_in_and_error_pages_are_accessible_in_light_and_dark(server, page):
    site = server()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.goto(f"{site.url}/no/such/page")
        assert Axe().run(page).response["violations"] == []
        page.goto(f"{site.url}/login/")
        page.get_by_label("Username").fill("on-call")
        page.get_by_label("Password").fill("wrong")
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("alert").wait_for()
        assert Axe().run(page).response["violations"] == []
