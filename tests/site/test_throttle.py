from datetime import timedelta

import pytest
from axes.models import AccessAttempt, AccessLog
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db.models import F
from django.test import Client
from django.utils import timezone

from queues.models import AuditEntry
from queues.sweep import steps
from tests.support.deck import PASSWORD
from tests.support.visitor import Seen

USERS = "/admin/auth/user/"
NEW = "a different phrase"


@pytest.fixture(autouse=True)
def on_call(make_user):
    return make_user(name="on-call")


def attempt(password=PASSWORD, name="on-call", browser=None, address="203.0.113.1"):
    form = {"username": name, "password": password}
    return (browser or Client()).post("/login/", form, REMOTE_ADDR=address).status_code


def lock_out(name="on-call", browser=None):
    assert [attempt("wrong", name, browser) for _ in range(5)] == [200] * 4 + [429]


def signed_out_browser(name="on-call"):
    browser = Client()
    assert attempt(name=name, browser=browser, address="198.51.100.7") == 302
    browser.post("/logout/")
    return browser


def test_an_address_that_tries_many_names_is_stopped_but_not_those_who_work_there(make_user):
    make_user(name="regular")
    make_user(name="never-here")
    assert attempt(name="regular") == 302
    laptop = signed_out_browser()

    assert [attempt("guess", f"name-{n}") for n in range(21)] == [200] * 20 + [429]

    assert attempt(name="never-here") == 429
    assert attempt(name="never-here", address="203.0.113.2") == 302
    assert attempt(name="regular") == 302
    assert attempt(browser=laptop) == 302
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=5))
    assert attempt(name="never-here") == 302


def test_one_ipv6_network_is_one_address():
    assert [attempt("wrong", address=f"2001:db8::{n}") for n in range(5)][-1] == 429
    assert attempt(address="2001:db8:0:1::1") == 302


def test_a_stranger_at_the_same_address_cannot_lock_out_the_operators_own_browser(make_user):
    make_user(name="colleague")
    laptop, colleagues = signed_out_browser(), signed_out_browser("colleague")
    lock_out(browser=colleagues)

    assert attempt(browser=laptop) == 302
    assert attempt() == 429


def test_the_operators_own_browser_gets_five_tries_too():
    lock_out(browser=(laptop := signed_out_browser()))
    assert attempt(browser=laptop) == 429


@pytest.mark.parametrize("path", ["/password/", "/admin/password_change/"])
def test_guessing_the_old_password_is_throttled_and_no_password_is_stored(client, on_call, path):
    client.force_login(on_call)
    path = client.get(path, follow=True).wsgi_request.path

    def change(old, n):
        form = {"old_password": old, "new_password1": NEW, "new_password2": NEW}
        return client.post(path, form, REMOTE_ADDR=f"203.0.113.{n}").status_code

    assert [change("a near miss", n) for n in range(5)] == [200] * 4 + [429]
    assert change(PASSWORD, 9) == 429
    stored = repr(list(AccessAttempt.objects.values()))
    assert NEW not in stored and "a near miss" not in stored


def test_an_admin_sees_a_lockout_and_ends_it(client, make_user, on_call):
    client.force_login(me := make_user("admin"))
    lock_out()
    attempt("wrong", "admin")
    assert Seen(client, client.get(USERS)).texts(".field-sign_in") == [
        "-",
        "Locked out from 203.0.113.1",
    ]

    form = {"action": "end_lockout", "_selected_action": [on_call.pk, me.pk]}
    said = Seen(client, client.post(USERS, form, follow=True)).texts(".messagelist li")

    assert said == ["There was no lockout of admin.", "Ended the lockout of on-call."]
    assert attempt() == 302
    assert AuditEntry.objects.get(action="end_lockout").subject == "on-call"


def test_an_admin_sees_whom_a_whole_address_locks_out_and_lets_one_in(client, make_user, on_call):
    client.force_login(make_user("admin"))
    make_user(name="other")
    assert attempt(name="admin") == 302
    for n in range(20):
        attempt("guess", f"name-{n}")
    locked = "Locked out from 203.0.113.1 (the whole address)"
    assert Seen(client, client.get(USERS)).texts(".field-sign_in") == ["-", locked, locked]

    client.post(USERS, {"action": "end_lockout", "_selected_action": [on_call.pk]})

    assert (attempt(), attempt(name="other")) == (302, 429)


@pytest.mark.parametrize("entrance", ["admin", "command"])
def test_a_new_password_ends_a_lockout(client, make_user, on_call, monkeypatch, entrance):
    client.force_login(make_user("admin"))
    lock_out()
    if entrance == "admin":
        client.post(f"{USERS}{on_call.pk}/password/", {"password1": NEW, "password2": NEW})
    else:
        monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
        call_command("changepassword", "on-call")
    assert attempt(NEW) == 302
    assert AuditEntry.objects.get(action="set_password").entrance == entrance


def test_the_sweep_prunes_expired_sessions_and_old_throttling_records(make_user):
    make_user(name="gone")
    attempt(name="gone")
    attempt("wrong", "gone")
    long_ago = timezone.now() - timedelta(days=91)
    Session.objects.update(expire_date=timezone.now())
    AccessLog.objects.update(attempt_time=long_ago)
    attempt(browser=(browser := Client()))
    attempt("wrong")
    AccessAttempt.objects.filter(username="gone").update(attempt_time=long_ago)

    steps.run_all()

    assert Session.objects.get().pk == browser.session.session_key
    assert AccessAttempt.objects.get().username == AccessLog.objects.get().username == "on-call"
