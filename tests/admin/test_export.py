import csv
import io
import re

import httpx
import pytest

from queues.admin import export
from queues.controls.namespaces import create_namespace
from queues.controls.pauses import pause
from queues.db.queries import now
from queues.models import AuditEntry
from tests.support.deck import admin, operator, principal, target

EXPORT = "/admin/queues/auditentry/export/"


def download(client, **query):
    response = client.get(EXPORT, query)
    assert response.streaming
    return response.getvalue().decode("utf-8-sig")


def entries(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_the_export_has_every_entry_that_the_list_is_filtered_to(client, make_user, monkeypatch):
    monkeypatch.setattr(export, "BATCH", 2)
    client.force_login(make_user())
    for number in range(5):
        pause(operator, target(f"очередь {number}"), reason='say "hi",\nthen go')
    listed = client.get("/admin/queues/auditentry/", {"action": "pause"})
    assert f'href="{EXPORT}?action=pause"' in listed.text
    found = entries(download(client, action="pause"))
    assert [entry["queue"] for entry in found] == [f"очередь {n}" for n in (4, 3, 2, 1, 0)]
    assert found[0]["reason"] == 'say "hi",\nthen go'
    assert found[0]["change"] == "operator paused очередь 4 until resumed"
    assert client.get(EXPORT, {"at__gte": "soon"}).status_code == 400


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_begins_a_formula_however_a_spreadsheet_splits_them(client, make_user, delimiter):
    client.force_login(make_user())
    for text in ("=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", "a\n=1", 'a;"=1', "＝1"):
        pause(principal("operator", text), target(text), reason=text)
    rows = csv.reader(io.StringIO(download(client), newline=""), delimiter=delimiter)
    cells = [cell for row in rows for cell in row]
    assert sum("'=1" in cell for cell in cells) >= 5
    assert not [cell for cell in cells if re.match(r"\s*[=+\-@＝]", cell)]


def test_the_export_keeps_to_the_users_role_and_namespaces(client, make_user):
    create_namespace(admin, "billing")
    pause(operator, target())
    client.force_login(make_user("operator", ["billing"]))
    assert [entry["namespace"] for entry in entries(download(client))] == ["billing"]
    viewer = make_user("viewer")
    viewer.is_staff = True
    viewer.save()
    client.force_login(viewer)
    assert client.get(EXPORT).status_code == 403
    client.logout()
    assert client.get(EXPORT).status_code == 302


@pytest.mark.slow
def test_a_real_server_streams_the_export(client, make_user, server):
    client.force_login(make_user())
    fields = {"at": now(), "actor": "operator", "action": "activate", "namespace": "default"}
    AuditEntry.objects.bulk_create(AuditEntry(**fields) for _ in range(2 * export.BATCH))
    deck = server()
    cookies = {name: morsel.value for name, morsel in client.cookies.items()}
    response = httpx.get(deck.url + EXPORT, cookies=cookies, timeout=60, trust_env=False)
    assert len(entries(response.content.decode("utf-8-sig"))) == AuditEntry.objects.count()
    assert "must consume synchronous iterators" not in deck.process.output()
