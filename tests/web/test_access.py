"""Every page and action in the URL conf, against every role."""

import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, reverse

from queues.controls import namespaces, pauses
from queues.models import AuditEntry
from queues.web import urls
from tests.support.deck import add_jobs, admin, colleague, state, target
from tests.support.visitor import DIALOG, REFRESH, url

# The least role that gets in. Anything not named here must need an operator.
FOR_VIEWERS = {
    *("overview", "queue", "banners", "workers", "charts", "windows", "schedules"),
    *("jobs", "job", "find_job", "failures", "repair", "namespaces", "narrow"),
}
FOR_ADMINS = {"add_namespace", "edit_namespace", "delete_namespace"}


def walk(patterns):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from walk(pattern.url_patterns)
        else:
            yield pattern


PATTERNS = {pattern.name: pattern for pattern in walk(urls.urlpatterns)}


def requests(client, namespace="default", headers=None):
    """Each route's name, and its answer to each method that it takes."""
    for name, pattern in PATTERNS.items():
        path = reverse(f"queues:{name}", kwargs=dict.fromkeys(pattern.pattern.converters, 1))
        for method in set(pattern.callback.methods) - {"HEAD"}:
            address = f"{path}?namespace={namespace}&queue=secret-queue"
            yield name, getattr(client, method.lower())(address, headers=headers)


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_each_role_reaches_only_its_pages_and_no_bare_request_changes_anything(make_user, role):
    client = signed_in(make_user(role))
    entries = AuditEntry.objects.count()
    for name, response in requests(client):
        allowed = role == "admin" or name in FOR_VIEWERS
        allowed |= role == "operator" and name not in FOR_ADMINS
        assert (response.status_code != 403) == allowed, name
        assert response.status_code < 500, name
        assert "script-src 'self';" in response["Content-Security-Policy"], name
        assert "no-store" in response["Cache-Control"], name
    assert AuditEntry.objects.count() == entries


@pytest.mark.parametrize("namespace", ["default", "missing"])
def test_a_foreign_namespace_is_refused_before_anything_is_read(make_user, namespace):
    namespaces.create_namespace(admin, "billing")
    client = signed_in(make_user("admin", ["billing"]))
    with CaptureQueriesContext(connection) as queries:
        for name, response in requests(client, namespace):
            assert response.status_code == 403, name
    ours = [q["sql"] for q in queries if "deck_" in q["sql"]]
    assert all("deck_binding" in sql or "deck_require_schema" in sql for sql in ours)


def test_a_stranger_is_sent_to_sign_in_and_htmx_is_told_plainly():
    for name, response in requests(Client()):
        assert response.status_code == 302 and response.url.startswith("/login/"), name
    for name, response in requests(Client(), headers=REFRESH):
        assert (response.status_code, response["Deck-Problem"]) == (401, "You are signed out"), name


def test_a_person_with_no_role_reaches_no_page_of_a_host_project(make_user, host_sessions):
    for name, response in requests(signed_in(make_user(None))):
        assert response.status_code == 403 and "no role in Deck" in response.text, name


def test_a_token_opens_no_page(make_token):
    for name, response in requests(Client(headers={"Authorization": f"Bearer {make_token()}"})):
        assert response.status_code == 302, name


def test_every_post_needs_a_csrf_token_even_without_the_middleware(me, settings):
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "Csrf" not in name]
    posts = [r for _, r in requests(me.client) if r.wsgi_request.method == "POST"]
    assert {response.status_code for response in posts} == {403}


def test_no_view_runs_in_the_projects_request_transaction():
    assert all(pattern.callback._non_atomic_requests for pattern in PATTERNS.values())


def test_a_bound_user_starts_in_their_namespace_and_hears_of_no_other(visit):
    namespaces.create_namespace(admin, "billing")
    pauses.pause(colleague, target("secret-queue"))
    seen = visit("operator", ["billing"]).open()
    assert seen.texts("#namespaces a.name") == ["billing"]
    assert "default" not in seen.text("body") and "secret-queue" not in seen.text("body")


def test_a_viewer_is_offered_no_control(visit):
    add_jobs()
    pauses.pause(colleague, target())
    viewer = visit("viewer")
    for seen in viewer.open(), viewer.open("queue", queue="default"):
        assert "on-call" in seen.text("#banners")
        assert not seen.html.select("[data-dialog]")
        assert not {"Audit", "Activity"} & set(seen.texts("nav a"))


@pytest.mark.parametrize(
    ("query", "status", "says"),
    [
        ({"namespace": "nowhere", "queue": "a"}, 404, "There is no namespace named 'nowhere'"),
        ({"namespace": "a b", "queue": "a"}, 400, "A namespace is"),
        ({"queue": "a\0"}, 400, "NUL"),
        ({"queue": "q" * 256}, 400, "255"),
        ({"queue": ""}, 400, "must not be blank"),
    ],
)
def test_a_bad_address_gets_a_clear_page(me, query, status, says):
    for name in ("queue", "pause", "limits"):
        seen = me.open(name, **query)
        assert seen.status == status and says in seen.text()


def test_an_outage_is_a_clear_503(me):
    def down(*_):
        raise OperationalError("the server closed the connection")

    with connection.execute_wrapper(down):
        whole, dialog = me.open(), me.open("pause", queue="default", headers=DIALOG)
    assert (whole.status, dialog.status) == (503, 503)
    assert "cannot reach its database" in whole.text("h1")
    assert "cannot reach its database" in dialog.text("#dialog-title")


def test_a_role_lost_after_opening_the_form_is_refused(me, host_sessions):
    form = me.open("pause", queue="default")
    me.user.groups.clear()
    assert form.press("Pause queue").status == 403
    assert not state().holds


def test_reading_pages_take_no_post(make_user):
    client = signed_in(make_user())
    assert client.post(url("overview")).status_code == 405
    assert client.get(url("resume_now")).status_code == 405


def test_the_policy_admits_the_host_that_serves_the_projects_static_files(me, settings):
    settings.STATIC_URL = "https://files.example.com/static/"
    policy = me.open().response["Content-Security-Policy"]
    assert "script-src 'self' https://files.example.com;" in policy and "unsafe" not in policy
