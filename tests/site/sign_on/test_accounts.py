"""Whose account a sign-in opens, what it may do, and for how long."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from deck.site.sign_on.identities import apply_groups
from deck.site.sign_on.outcomes import Account
from queues.access import Role, principal_for_user
from queues.audit.sentences import sentence
from queues.controls.access import access_of, create_token
from queues.models import AuditEntry, Identity, Token
from tests.support.deck import PASSWORD
from tests.support.provider import Provider
from tests.support.races import blocked, uncommitted

NEW_PASSWORD = {"password1": "another long phrase", "password2": "another long phrase"}


def person(name="on-call (SSO)"):
    return User.objects.get(username=name)


def audited():
    entries = AuditEntry.objects.filter(actor="Single sign-on").order_by("id")
    return [str(sentence(entry)).removeprefix("Single sign-on ") for entry in entries]


@pytest.mark.parametrize(
    ("groups", "role", "namespaces"),
    [
        (["everyone", "billing"], "operator", ["billing"]),
        (["billing", "shop", "unmapped"], "operator", ["billing", "shop"]),
        (["billing", "on-call"], "operator", []),
        (["on-call", "cn=leads,ou=billing"], "admin", ["billing"]),
        ("sre", "admin", []),
    ],
)
def test_only_the_highest_role_applies_with_its_own_namespaces(sign_on, groups, role, namespaces):
    sign_on(groups=groups)

    found = principal_for_user(person())
    assert (found.role, sorted(found.namespaces)) == (role, namespaces)


@pytest.mark.parametrize("groups", [None, [], ["unmapped", "SRE"], "not-sre"])
def test_someone_in_no_mapped_group_gets_no_account(sign_on, groups):
    answer = sign_on(groups=groups)

    assert (answer.status_code, "You have no access to Deck" in answer.text) == (403, True)
    assert not User.objects.exists()


def test_the_groups_may_be_in_another_claim(configure, sign_on):
    configure(DECK_OIDC_GROUPS_CLAIM="https://example.com/roles")
    sign_on(**{"groups": ["sre"], "https://example.com/roles": ["everyone"]})

    assert access_of(person())["role"] == "viewer"


def test_each_sign_in_applies_the_current_groups_and_audits_only_a_change(sign_on):
    laptop = sign_on(groups=["sre"]).client
    sign_on(groups=["sre", "everyone"])
    sign_on(groups=["everyone"])
    assert "Role: viewer" in laptop.get("/").text

    assert sign_on(groups=[]).status_code == 403
    assert access_of(person())["role"] is None
    sign_on(groups=["billing"])

    assert laptop.get("/").url.startswith("/login/")
    assert audited() == [
        "gave on-call (SSO) the admin role in every namespace",
        "gave on-call (SSO) the viewer role in every namespace",
        "removed the access of on-call (SSO)",
        "gave on-call (SSO) the operator role in billing",
    ]


def test_a_name_or_address_never_opens_someone_elses_account(sign_on, make_user):
    local = make_user("admin", name="on-call")
    User.objects.update(email="on-call@example.com")

    sign_on(sub="1", email="on-call@example.com", groups=["everyone"])
    sign_on(sub="2", groups=["billing"])
    renamed = sign_on(sub="1", preferred_username="renamed", groups=["everyone"])

    assert "on-call (SSO)" in renamed.client.get("/").text
    assert {one.username: access_of(one)["role"] for one in User.objects.all()} == {
        local.username: "admin",
        "on-call (SSO)": "viewer",
        "on-call (SSO 2)": "operator",
    }


def test_the_same_subject_at_another_issuer_is_someone_else(sign_on, configure, request):
    before, other = sign_on(groups=["sre"]).client, Provider()
    request.addfinalizer(other.stop)
    configure(**other.env)
    after = Client()

    after.get(other.allow(after.get("/sso/").url))

    assert "on-call (SSO 2)" in after.get("/").text
    assert before.get("/").url.startswith("/login/")


@pytest.mark.parametrize(
    ("claims", "name"),
    [
        ({"preferred_username": "<b>a\0 (token)"}, "-b-a-token- (SSO)"),
        ({"preferred_username": "é" * 500}, "é" * 130 + " (SSO)"),
        ({"preferred_username": None, "email": "a@example.com"}, "a@example.com (SSO)"),
        ({"preferred_username": None}, "1 (SSO)"),
    ],
)
def test_any_name_becomes_a_plain_one(sign_on, claims, name):
    sign_on(**claims)

    assert User.objects.get().username == name


@pytest.mark.parametrize(("subject", "accounts"), [("1", 1), ("2", 2)])
def test_two_first_sign_ins_at_once_make_one_account_each(settings, configure, subject, accounts):
    def first_sign_in(subject):
        return apply_groups(settings.SIGN_ON, Account(subject, "twin", frozenset(["sre"])))

    with uncommitted(first_sign_in, "1"):
        second = blocked(first_sign_in, subject)

    assert second.result(30)
    assert User.objects.count() == Identity.objects.count() == accounts


def test_a_deactivated_account_stays_out(sign_on):
    sign_on()
    User.objects.update(is_active=False)

    assert "deactivated" in sign_on().text


def test_a_session_ends_after_twelve_hours_however_much_it_is_used(sign_on, settings, monkeypatch):
    client = sign_on().client
    began = timezone.now()
    settings.SESSION_SAVE_EVERY_REQUEST = True

    def status_after(**time):
        monkeypatch.setattr(timezone, "now", lambda: began + timedelta(**time))
        client.get("/sso/")  # Begun, and never finished.
        return client.get("/").status_code

    assert [status_after(hours=hours) for hours in (1, 6, 11.5, 12)] == [200, 200, 200, 302]


def test_nobody_gives_an_account_a_password_and_one_set_in_a_shell_is_refused(sign_on, visit):
    own, boss = sign_on().client, visit("admin").client
    boss.handler.enforce_csrf_checks = False

    assert "Change password" not in own.get("/").text
    assert own.get("/password/").status_code == own.post("/password/").status_code == 403
    answer = boss.post(f"/admin/auth/user/{person().pk}/password/", NEW_PASSWORD)
    assert (answer.status_code, "uses single sign-on" in answer.text) == (403, True)
    with pytest.raises(CommandError, match="uses single sign-on"):
        call_command("changepassword", "on-call (SSO)")
    user = person()
    assert not user.has_usable_password()

    user.set_password(PASSWORD)
    user.save()
    answer = Client().post("/login/", {"username": user.username, "password": PASSWORD})
    assert "only by single sign-on" in answer.text


def test_an_admin_by_single_sign_on_cannot_make_a_password_account_to_use(sign_on, make_user):
    boss, local = sign_on(groups=["sre"]).client, make_user("admin")

    added = boss.post("/admin/auth/user/add/", NEW_PASSWORD | {"username": "me", "role": "admin"})
    reset = boss.post(f"/admin/auth/user/{local.pk}/password/", NEW_PASSWORD)

    assert added.status_code == reset.status_code == 403
    assert "Set a new password" not in boss.get(f"/admin/auth/user/{local.pk}/change/").text


def test_an_admin_can_end_an_accounts_access_but_not_widen_it(sign_on, visit):
    own, boss = sign_on(groups=["billing"]).client, visit("admin").client
    boss.handler.enforce_csrf_checks = False
    page = f"/admin/auth/user/{person().pk}/change/"
    opened = boss.get(page)
    assert "The subject 1 at http://127.0.0.1" in opened.text
    shown = {"shown": opened.context["adminform"].form["shown"].value()}

    boss.post(page, shown | {"role": "admin"})
    boss.post(page, shown | {"role": "operator", "namespaces": []})
    assert access_of(person()) == {"role": "operator", "namespaces": ["billing"]}

    boss.post(page, shown | {"role": ""})
    assert own.get("/").url.startswith("/login/")


def test_tokens_that_outlive_their_makers_access_are_named_and_can_be_revoked(sign_on, visit):
    sign_on(groups=["sre"])
    token, _ = create_token(principal_for_user(person()), "deploy", Role.OPERATOR)
    sign_on(groups=[])

    assert "still work: deploy." in AuditEntry.objects.latest("id").reason
    boss = visit("admin").client
    boss.handler.enforce_csrf_checks = False
    boss.post(f"/admin/auth/user/{person().pk}/change/", {"role": "", "revoke": [token.pk]})
    assert Token.objects.get().revoked_at
