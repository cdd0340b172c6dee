import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from queues.access import Role
from queues.admin.audit import AuditAdmin
from queues.controls import access, namespaces, pauses
from queues.models import AuditEntry, Pause, Queue
from tests.support.deck import admin, colleague, operator, target
from tests.support.routed import serve_in_process
from tests.support.visitor import Seen

AUDIT = "/admin/queues/auditentry/"
PAUSES = "/admin/queues/pause/"
MODELS = [AuditEntry, Pause, Queue]


@pytest.fixture(autouse=True)
def _two_pauses():
    namespaces.create_namespace(admin, "billing")
    pauses.pause(colleague, target("mail"), reason="vendor outage")
    pauses.pause(operator, target("invoices", "billing"))


def get(visitor, path, **query):
    return Seen(visitor.client, visitor.client.get(path, query, follow=True))


def test_an_operator_reaches_the_audit_from_the_navigation_and_searches_it(me):
    assert me.open().follow("Audit", within="nav").status == 200
    found = get(me, AUDIT, q="OUTAGE").texts(".field-change")
    assert found == ["on-call paused mail until resumed"]
    found = get(me, AUDIT, namespace="billing", action="pause", entrance="command")
    assert found.texts(".field-queue_name") == ["invoices"]
    assert get(me, AUDIT, q="\0", queue="\0").status == 200


def test_a_viewer_is_kept_out_of_the_audit_even_as_staff(visit):
    viewer = visit("viewer")
    assert get(viewer, AUDIT).status == 403
    viewer.user.is_staff = True
    viewer.user.save()
    assert get(viewer, AUDIT).status == 403


@pytest.mark.parametrize("model", MODELS)
def test_a_bound_operator_sees_only_their_namespace(visit, model):
    bound, path = visit("operator", ["billing"]), f"/admin/queues/{model._meta.model_name}/"
    listed = get(bound, path).text("#changelist")
    assert "invoices" in listed and "mail" not in listed and "default" not in listed.split()
    assert "mail" not in get(bound, path, namespace="default").text("#result_list")
    foreign = model.objects.filter(namespace="default").first()
    for view in ("change", "history"):
        assert get(bound, f"{path}{foreign.pk}/{view}/").url == "/admin/"


@pytest.mark.parametrize("model", MODELS)
def test_not_even_a_superuser_can_add_change_or_delete(model):
    client = Client()
    client.force_login(User.objects.create_superuser("root"))
    path, before = f"/admin/queues/{model._meta.model_name}/", list(model.objects.values())
    one = before[0]["id"]
    assert client.get(f"{path}{one}/change/").status_code == 200
    for view in ("add/", f"{one}/change/", f"{one}/delete/"):
        assert client.post(path + view, {"post": "yes"}).status_code == 403
    client.post(path, {"action": "delete_selected", "_selected_action": one, "post": "yes"})
    assert list(model.objects.values()) == before


def test_a_long_audit_is_never_counted_whole_yet_can_be_paged_to_its_end(me, monkeypatch):
    monkeypatch.setattr(AuditAdmin, "list_per_page", 1)
    for number in range(30):
        pauses.pause(colleague, target(f"q{number}"))
    with CaptureQueriesContext(connection) as queries:
        assert "Counting stopped" in get(me, AUDIT).text("#changelist")
    assert all("LIMIT" in q["sql"] for q in queries if "deck_audit_entry" in q["sql"])
    last = get(me, AUDIT, p=AuditEntry.objects.count())
    assert "created the namespace billing" in last.text(".field-change")


@pytest.mark.parametrize(
    ("listed", "path", "slow"),
    [(PAUSES, "", "COUNT"), (PAUSES, "", "ORDER BY"), (AUDIT, "", ""), (AUDIT, "export/", "")],
)
def test_a_query_that_takes_too_long_is_stopped_and_says_so(me, monkeypatch, listed, path, slow):
    monkeypatch.setattr("queues.admin.bound.LONGEST_SEARCH_SECONDS", 1)

    def as_on_a_huge_table(execute, sql, params, *rest):
        if "billing" in str(params) and slow in sql:
            sql = f"SELECT pg_sleep(20); {sql}"
        return execute(sql, params, *rest)

    with connection.execute_wrapper(as_on_a_huge_table):
        seen = get(me, listed + path, q="outage", namespace="billing")
    assert "The search was stopped" in seen.text(".messagelist")
    assert seen.url == listed


@pytest.mark.parametrize(
    ("words", "count"),
    [("paused", 2), ("REVOKED", 1), ('"until resumed" mail', 1), ("revoke_token", 1), ("zebra", 0)],
)
def test_the_audit_is_searched_by_the_words_that_its_rows_show(me, make_token, words, count):
    make_token(name="ci")
    access.revoke_token(admin, "ci")
    seen = get(me, AUDIT, q=words)
    assert len(seen.texts(".field-change")) == count
    assert f"{count} result" in seen.text("#toolbar")
    exported = me.client.get(f"{AUDIT}export/", {"q": words}).getvalue()
    assert len(exported.splitlines()) == 1 + count


def test_a_count_of_results_is_whole_or_is_not_shown(me, monkeypatch):
    monkeypatch.setattr(AuditAdmin, "list_per_page", 1)
    for number in range(30):
        pauses.pause(colleague, target(f"q{number}"))
    assert "31 results" in get(me, AUDIT, q="on-call").text("#toolbar")
    assert "results" not in get(me, AUDIT, action="pause").text("#toolbar")


def test_a_search_that_runs_out_of_time_says_how_far_it_got_and_can_go_on(me, monkeypatch):
    monkeypatch.setattr("queues.admin.bound.LONGEST_SEARCH_SECONDS", 0)
    monkeypatch.setattr("queues.admin.search.BATCH", 2)
    seen = get(me, AUDIT, q="paused")
    assert seen.texts(".field-queue_name") == ["invoices"]
    assert "reached back only to" in seen.text(".messagelist")
    assert "mail" in seen.follow("Search older entries", ".messagelist").texts(".field-queue_name")


def test_the_audit_opens_on_the_namespace_in_view_with_the_changes_to_access(me):
    listed = me.open(namespace="billing").follow("Audit", within="nav").text(".field-change")
    assert "invoices" in listed and "gave operator" in listed and "mail" not in listed


def test_a_deleted_namespace_stays_in_the_audits_filter(visit):
    namespaces.delete_namespace(admin, "billing")
    listed = get(visit(), AUDIT).follow("billing (deleted)", within="#changelist-filter")
    assert "deleted the namespace" in listed.text(".field-change")
    assert "billing" not in get(visit("admin", ["default"]), AUDIT).text("#changelist")


def test_a_bound_admin_sees_the_changes_to_tokens_within_reach_and_no_others(visit):
    for name, bound in [("own", ["billing"]), ("wider", ["billing", "default"]), ("all", [])]:
        access.create_token(admin, f"key-{name}", Role.VIEWER, bound)
        access.revoke_token(admin, f"key-{name}")
    bound = visit("admin", ["billing"])
    for seen in get(bound, AUDIT), get(bound, AUDIT, namespace="billing"), bound.open("activity"):
        assert re.findall(r"key-\w+", seen.text()) == ["key-own"] * 2
        assert "gave" not in seen.text()
    assert "key-" not in get(visit("operator", ["billing"]), AUDIT).text()


@pytest.mark.parametrize(
    ("access", "links"),
    [(["admin"], {"Users", "Tokens"}), (["admin", ["billing"]], {"Tokens"}), (["operator"], set())],
)
def test_the_header_links_to_what_an_admin_may_manage(visit, access, links):
    seen = visit(*access).open()
    assert {"Users", "Tokens"} & set(seen.texts("header a")) == links
    assert all(seen.follow(label, within="header").status == 200 for label in links)


@pytest.mark.slow
def test_the_audits_search_box_is_properly_labelled(me, page):
    serve_in_process(page, me.client)
    page.goto(f"http://localhost{AUDIT}")
    assert page.get_by_role("group", name="Search for any words").locator("#searchbar").count() == 1
    found = Axe().run(page, options={"runOnly": ["label", "label-title-only"]}).response
    assert found["passes"] and found["violations"] == []
