import pytest
from django.contrib.auth.models import User

from queues.controls.access import access_of
from queues.models import AuditEntry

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
    create(spawn, " on-call ", "--role", "Operator", "--namespace", "default").finish()

    user = User.objects.get(username="on-call")
    assert user.check_password(PASSWORD)
    assert access_of(user) == {"role": "operator", "namespaces": ["default"]}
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
