import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from queues.admin.audit import AuditAdmin
from queues.controls import namespaces, pauses
from queues.models import AuditEntry, Pause, Queue
from tests.support.deck import admin, colleague, operator, target
from tests.support.visitor import Seen

AUDIT = "/admin/queues/auditentry/"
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
    assert found.texts(".field-queue") == ["invoices"]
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


@pytest.mark.parametrize(("path", "slow"), [("", "COUNT"), ("", "ORDER BY"), ("export/", "COUNT")])
def test_a_search_that_takes_too_long_is_stopped_and_says_so(me, monkeypatch, path, slow):
    monkeypatch.setattr("queues.admin.bound.LONGEST_SEARCH_SECONDS", 1)

    def as_on_a_huge_table(execute, sql, *rest):
        if "LIKE" in sql and slow in sql:
            sql = f"SELECT pg_sleep(20); {sql}"
        return execute(sql, *rest)

    with connection.execute_wrapper(as_on_a_huge_table):
        seen = get(me, AUDIT + path, q="outage")
    assert "The search was stopped" in seen.text(".messagelist")
    assert seen.url == AUDIT
