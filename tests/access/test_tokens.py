"""Tokens, by command and in the admin."""

import io
import re

import pytest
from django.core.management import CommandError, call_command

from queues.controls import namespaces
from queues.models import AuditEntry, Token
from tests.support import deck
from tests.support.api import Api

TOKENS = "/admin/queues/token/"


def command(*arguments):
    output = io.StringIO()
    call_command("deck_token", *arguments, stdout=output, stderr=io.StringIO())
    return output.getvalue()


def works(secret):
    return Api(secret).get("/api/cluster/info").status_code == 200


def test_a_token_is_printed_alone_listed_with_its_last_use_and_revoked_at_once():
    printed = command("create", "ci", "--role", "Operator", "--namespace", "Default")
    assert re.fullmatch(r"deck_[\w-]{43}\n", printed)
    assert command("list").split("\n")[1].split() == [
        "ci",
        "operator",
        "default",
        "live",
        "never",
        "never",
    ]
    assert works(printed.strip())
    assert command("list").rstrip().endswith("UTC")

    command("revoke", "ci")
    assert not works(printed.strip())
    assert "ci " not in command("list") and "revoked" in command("list", "--all")
    assert printed.strip() not in repr([*Token.objects.values(), *AuditEntry.objects.values()])


def test_a_token_stops_at_its_expiry():
    secret = command("create", "ci", "--role", "viewer", "--expires", "1 H").strip()
    assert works(secret)
    deck.backdate("deck_token", 3600, "expires_at")
    assert not works(secret)
    assert "expired" in command("list")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["create", "taken", "--role", "viewer"], "exists"),
        (["create", "new", "--role", "viewer", "--expires", "90"], "Add a unit"),
        (["create", "new", "--role", "viewer", "--namespace", ""], "A namespace is"),
        (["revoke", "other"], "no live token"),
    ],
)
def test_a_mistake_is_a_message(make_token, arguments, says):
    make_token(name="taken")
    with pytest.raises(CommandError, match=says):
        command(*arguments)


def test_an_admin_creates_a_token_sees_it_once_and_revokes_it_by_name(client, make_user):
    client.force_login(make_user("admin"))
    assert b"Add a unit" in client.post(f"{TOKENS}add/", {"name": "x", "expires": "5"}).content
    page = client.post(f"{TOKENS}add/", {"name": "<b>ci", "role": "worker", "expires": "30d"})
    [secret] = re.findall(r'value="(deck_[\w-]+)"', page.text)
    assert works(secret) and "no-store" in page["Cache-Control"]

    token = Token.objects.get()
    for shown in (client.get(TOKENS).text, client.get(f"{TOKENS}{token.id}/change/").text):
        assert "&lt;b&gt;ci" in shown and secret not in shown and token.digest not in shown
    assert "Nothing was revoked" in client.post(f"{TOKENS}{token.id}/revoke/", {"name": "ci"}).text
    assert works(secret)
    client.post(f"{TOKENS}{token.id}/revoke/", {"name": "<b>ci"})
    assert not works(secret)
    assert AuditEntry.objects.get(action="revoke_token").entrance == "admin"


def test_an_operator_can_neither_see_nor_make_tokens(client, make_user, make_token):
    make_token(name="ci")
    client.force_login(make_user("operator"))
    assert client.get(TOKENS).status_code == 403
    assert client.post(f"{TOKENS}add/", {"name": "x", "role": "admin"}).status_code == 403
    revoke = f"{TOKENS}{Token.objects.get().id}/revoke/"
    assert client.post(revoke, {"name": "ci"}).status_code == 403


def test_a_bound_admin_manages_only_tokens_within_reach(client, make_user, make_token):
    namespaces.create_namespace(deck.admin, "eu")
    for name, bound in [("own", ["eu"]), ("wider", ["eu", "default"]), ("unbound", [])]:
        make_token(name=f"token-{name}", namespaces=bound)
    client.force_login(make_user("admin", ["eu"]))

    assert set(re.findall(r">token-(\w+)<", client.get(TOKENS).text)) == {"own"}
    revoke = f"{TOKENS}{Token.objects.get(name='token-unbound').id}/revoke/"
    assert client.post(revoke, {"name": "token-unbound"}).status_code == 404
    for bound in ([], ["default"]):
        client.post(f"{TOKENS}add/", {"name": "x", "role": "admin", "namespaces": bound})
    assert Token.objects.count() == 3
