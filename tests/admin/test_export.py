import csv
import io
import json
import re

import httpx
import pytest
from django.core.exceptions import PermissionDenied

from queues.access import Role
from queues.admin import search
from queues.controls.access import grant
from queues.controls.namespaces import create_namespace, update_namespace
from queues.controls.pauses import pause
from queues.db.queries import now
from queues.db.targets import Target
from queues.models import AuditEntry
from tests.support.deck import admin, operator, principal, target

EXPORT = "/admin/queues/auditentry/export/"


def download(client, **query):
    response = client.get(EXPORT, query)
    assert response.streaming
    return response.getvalue().decode("utf-8-sig")


def entries(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_a_groups_pause_is_not_exported_or_listed_as_a_pause_of_all_queues(client, make_user):
    client.force_login(make_user())
    pause(operator, Target("default", group="=7"))
    assert not entries(download(client, action="pause"))
    [found] = entries(download(client, action="group_pause"))
    assert (found["queue"], found["task"], found["group"]) == ("", "", "'=7")
    for path in "/admin/queues/auditentry/?q=group", "/activity/":
        shown = client.get(path).text
        assert "group =7" in shown and "paused all queues" not in " ".join(shown.split())


def test_the_export_has_every_entry_that_the_list_is_filtered_to(client, make_user, monkeypatch):
    monkeypatch.setattr(search, "BATCH", 2)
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
        update_namespace(admin, "default", text)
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
    AuditEntry.objects.bulk_create(AuditEntry(**fields) for _ in range(2 * search.BATCH))
    deck = server()
    cookies = {name: morsel.value for name, morsel in client.cookies.items()}
    response = httpx.get(deck.url + EXPORT, cookies=cookies, timeout=60, trust_env=False)
    assert len(entries(response.content.decode("utf-8-sig"))) == AuditEntry.objects.count()
    assert "must consume synchronous iterators" not in deck.process.output()


def test_the_json_reads_back_equal_and_text_is_altered_only_as_documented(client, make_user):
    client.force_login(make_user())
    text = "- vendor 500s\nask; +1 555 0100, a-b"
    update_namespace(admin, "default", text)
    pause(operator, target(), reason=text)
    paused, described, _ = entries(download(client))
    assert json.loads(described["after"])["description"] == text
    assert paused["reason"] == "'- vendor 500s\nask;' +1 555 0100, a-b"


@pytest.mark.parametrize("access", [(None,), (Role.VIEWER,), (Role.OPERATOR, ["billing"])])
def test_a_download_breaks_off_when_the_access_for_it_is_removed(client, make_user, access):
    client.force_login(user := make_user())
    chunks = iter(client.get(EXPORT).streaming_content)
    next(chunks)
    grant(admin, user, *access)
    with pytest.raises(PermissionDenied):
        next(chunks)
