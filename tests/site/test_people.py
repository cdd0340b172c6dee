import pytest
from django.contrib.auth.models import User

from queues.access import Role, principal_for_user
from queues.audit.sentences import sentence
from queues.controls.access import access_of, create_token, grant, revoke_token
from queues.models import AuditEntry, Token
from tests.support import deck
from tests.support.races import blocked, uncommitted
from tests.support.visitor import Seen, Visitor

USERS = "/admin/auth/user/"
PASSWORD = "correct horse battery"
PASSWORDS = {"password1": PASSWORD, "password2": PASSWORD}


@pytest.fixture
def admin(client, make_user):
    client.force_login(user := make_user("admin"))
    return user


def create(spawn, *arguments, password=PASSWORD):
    return spawn("deck", "user", "create", *arguments, env={"DECK_PASSWORD": password})


def test_user_create_adds_a_person_with_a_role_and_a_binding(spawn):
    bound = ["--namespace", "Default", "--namespace", "later"]
    said = create(spawn, " on-call ", "--role", "Operator", *bound).finish()
    assert "no namespace later yet" in said and "operator in default, later" in said

    user = User.objects.get(username="on-call")
    assert user.check_password(PASSWORD)
    assert access_of(user) == {"role": "operator", "namespaces": ["default", "later"]}
    assert AuditEntry.objects.get(subject="on-call").entrance == "command"


@pytest.mark.parametrize(
    ("arguments", "password", "cause"),
    [
        (["viewer"], PASSWORD, "already exists"),
        (["on-call"], "short", "too short"),
        (["on-call", "--namespace", "no spaces"], PASSWORD, "A namespace is"),
    ],
)
def test_user_create_refuses_bad_input_and_adds_nobody(
    spawn, make_user, arguments, password, cause
):
    existing = make_user("viewer")

    output = create(spawn, *arguments, "--role", "admin", password=password).finish(status=1)

    assert cause in output
    assert "Traceback" not in output
    assert list(User.objects.all()) == [existing]
    assert access_of(existing)["role"] == "viewer"


def test_an_admin_adds_a_person_and_cannot_make_a_superuser(client, admin):
    form = {"username": "on-call", "role": "operator", "namespaces": "default", **PASSWORDS}

    assert client.get(f"{USERS}add/").status_code == 200
    assert client.post(f"{USERS}add/", {**form, "is_superuser": "on"}).status_code == 302

    user = User.objects.get(username="on-call")
    assert user.check_password(PASSWORD)
    assert not user.is_superuser
    assert "operator in default" in client.get(USERS).text
    entry = AuditEntry.objects.get(subject="on-call")
    assert (entry.actor, entry.entrance) == ("admin", "admin")


def test_an_admin_takes_access_away_and_sets_a_password(client, admin, make_user):
    user = make_user("operator")

    client.post(f"{USERS}{user.pk}/change/", {"role": "", "is_superuser": "on"})
    client.post(f"{USERS}{user.pk}/password/", {**PASSWORDS, "usable_password": "true"})

    user.refresh_from_db()
    assert access_of(user)["role"] is None
    assert user.check_password(PASSWORD)
    assert not user.is_superuser


def test_setting_a_password_is_audited_without_the_password(client, admin, make_user):
    page = f"{USERS}{make_user('operator').pk}/password/"
    entries = AuditEntry.objects.filter(action="set_password")

    client.post(page, {**PASSWORDS, "password2": "other", "usable_password": "true"})
    assert not entries.exists()

    client.post(page, {**PASSWORDS, "usable_password": "true"})
    assert list(entries.values_list("actor", "entrance", "subject", "before", "after")) == [
        ("admin", "admin", "operator", None, None)
    ]


def test_an_admin_has_a_link_to_the_users(client, admin):
    assert f'href="{USERS}"' in client.get("/").text


def test_a_binding_to_a_namespace_that_is_gone_stays_ticked(client, admin, make_user):
    user = make_user("operator", ["gone"])

    form = client.get(f"{USERS}{user.pk}/change/").context["adminform"].form

    assert [box.data["value"] for box in form["namespaces"] if box.data["selected"]] == ["gone"]


def test_an_admin_changes_neither_a_superuser_nor_their_own_role(client, admin):
    for user in (User.objects.create_superuser("root"), admin):
        assert client.get(f"{USERS}{user.pk}/change/").status_code == 200
        assert client.post(f"{USERS}{user.pk}/change/", {"role": "viewer"}).status_code == 403
        assert client.post(f"{USERS}{user.pk}/password/", PASSWORDS).status_code == 403
        assert client.post(f"{USERS}{user.pk}/delete/", {"post": "yes"}).status_code == 403
    assert client.get("/admin/auth/group/").status_code == 404


@pytest.mark.parametrize("access", [("viewer",), ("operator",), ("admin", ["default"])])
def test_only_an_unbound_admin_reaches_the_users(client, make_user, access):
    other = make_user("viewer", name="other")
    client.force_login(make_user(*access))

    for page in ("", "add/", *(f"{other.pk}/{p}/" for p in ("change", "password", "history"))):
        assert client.get(USERS + page, follow=True).status_code == 403
        assert client.post(USERS + page, {"role": "admin"}, follow=True).status_code == 403
    assert USERS not in client.get("/").text


def last_entry():
    return str(sentence(AuditEntry.objects.latest("id")))


def test_each_change_to_a_person_has_its_true_entry(client, admin):
    client.post(f"{USERS}add/", {"username": "new", **PASSWORDS})
    assert last_entry() == "admin added new, with no access"
    page = f"{USERS}{User.objects.get(username='new').pk}"

    client.post(f"{page}/change/", {"namespaces": "default"})
    assert last_entry() == "admin set the namespaces of new, who has no access, to default"
    client.post(f"{page}/password/", {"usable_password": "false", "unset-password": "1"})
    assert last_entry() == "admin disabled the password of new"


def form_of(client, user):
    fields = Seen(client, client.get(f"{USERS}{user.pk}/change/")).html.select("[type=hidden]")
    return {field["name"]: field.get("value", "") for field in fields}


def test_a_form_opened_before_another_admins_removal_is_refused(client, admin, make_user):
    user = make_user("operator")
    form = form_of(client, user) | {"role": "operator"}
    with uncommitted(grant, deck.admin, user, None):
        saving = blocked(client.post, f"{USERS}{user.pk}/change/", form, follow=True)

    seen = Seen(client, saving.result(30))
    assert access_of(user)["role"] is None
    assert "nothing was saved" in seen.text(".messagelist")
    assert seen.texts("#id_role [selected]") == ["No access"]


def test_saving_the_same_form_twice_is_no_conflict(client, admin, make_user):
    user = make_user("operator")
    form = form_of(client, user) | {"role": "viewer"}
    for _ in range(2):
        assert "successfully" in client.post(f"{USERS}{user.pk}/change/", form, follow=True).text


def test_removing_an_admin_names_the_live_tokens_that_they_made(client, admin, make_user):
    leaver = make_user("admin", name="leaver")
    for name in ("kept", "revoked", "remade"):
        create_token(principal_for_user(leaver), name, Role.ADMIN)
    for name in ("revoked", "remade"):
        revoke_token(deck.admin, name)
    create_token(deck.admin, "remade", Role.ADMIN)

    saved = client.post(f"{USERS}{leaver.pk}/change/", {"role": ""}, follow=True)
    assert "Tokens that leaver created still work: kept." in saved.text


@pytest.mark.parametrize(("role", "live"), [("", ["fleet"]), ("admin", ["fleet", "script"])])
def test_no_access_revokes_the_ticked_tokens_which_are_all_but_workers(
    client, admin, make_user, role, live
):
    leaver = make_user("admin", name="leaver")
    create_token(principal_for_user(leaver), "script", Role.ADMIN)
    create_token(principal_for_user(leaver), "fleet", Role.WORKER)
    path = f"{USERS}{leaver.pk}/change/"
    form = Seen(client, client.get(path)).html
    ticked = [box["value"] for box in form.select("[name=revoke][checked]")]

    saved = client.post(path, {"role": role, "revoke": ticked}, follow=True)

    assert sorted(token.name for token in Token.objects.filter(revoked_at=None)) == live
    assert ("Revoked script." in saved.text) == ("still work: fleet." in saved.text) == (not role)


@pytest.mark.parametrize("role", ["", "viewer"])
def test_a_ticked_token_that_has_since_been_revoked_does_not_stop_the_save(
    client, admin, make_user, role
):
    leaver = make_user("admin", name="leaver")
    token, _ = create_token(principal_for_user(leaver), "script", Role.ADMIN)
    form = form_of(client, leaver) | {"role": role, "revoke": [token.pk]}
    revoke_token(deck.admin, "script")
    create_token(deck.admin, "script", Role.ADMIN)

    client.post(f"{USERS}{leaver.pk}/change/", form)

    assert access_of(leaver)["role"] == (role or None)
    assert Token.objects.filter(revoked_at=None).count() == 1


def test_removal_signs_a_person_out_everywhere_and_sign_in_says_why(client, make_user):
    user = make_user("operator")
    active, idle = Visitor(user), Visitor(user)
    grant(deck.admin, user, None)

    for path in ("/password/", "/admin/"):
        seen = Seen(active.client, active.client.get(path, follow=True))
        assert seen.text("h1") == "Sign in"
    refused = client.post("/login/", {"username": "operator", "password": deck.PASSWORD})
    assert "Your access to Deck was removed" in refused.text

    grant(deck.admin, user, Role.OPERATOR)
    seen = idle.open()
    assert seen.text("h1") == "Sign in" and "access to Deck was removed" in seen.text()
    assert client.post("/login/", {"username": "operator", "password": deck.PASSWORD}).url == "/"
    assert client.get("/").status_code == 200
