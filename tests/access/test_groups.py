"""A host project's groups carry a role and namespaces."""

import random
from types import ModuleType

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib import admin as django_admin
from django.contrib.auth.models import Group
from django.contrib.auth.models import Permission as StoredPermission
from django.urls import include, path

from queues.access import Role, principal_for_user
from queues.access.merging import Grant, reach
from queues.access.principals import reloaded
from queues.access.roles import PERMISSIONS
from queues.admin.groups import GroupBindingAdmin
from queues.audit.sentences import sentence
from queues.controls.group_access import access_of_group, grant_group
from queues.errors import Forbidden, Invalid
from queues.models import AuditEntry, GroupBinding, Namespace
from tests.support.deck import admin, principal
from tests.support.routed import serve_in_process

LIST = "/admin/queues/groupbinding/"


@pytest.fixture(autouse=True)
def host_project(settings, host_sessions):
    Namespace.objects.bulk_create([Namespace(name="billing"), Namespace(name="shop")])
    django_admin.site.register(GroupBinding, GroupBindingAdmin)
    urls = ModuleType("urls")
    urls.urlpatterns = [path("admin/", django_admin.site.urls), path("", include("queues.urls"))]
    settings.ROOT_URLCONF, settings.LOGIN_URL = urls, "queues:sign_in"
    yield
    django_admin.site.unregister(GroupBinding)


def team(role, *namespaces):
    group = Group.objects.create(name=f"team {Group.objects.count() - 2}")
    grant_group(admin, group, Role(role), namespaces)
    return group


def access(user):
    found = principal_for_user(reloaded(user.pk))
    return found.role, sorted(found.namespaces)


def audited():
    entries = AuditEntry.objects.filter(action="grant_group").order_by("id")
    return [str(sentence(entry)) for entry in entries]


@pytest.mark.parametrize(
    ("teams", "expected"),
    [
        ([("operator", "billing"), ("viewer",)], ("operator", ["billing"])),
        ([("admin", "billing"), ("operator", "shop")], ("admin", ["billing"])),
        ([("operator", "billing"), ("operator", "shop")], ("operator", ["billing", "shop"])),
        ([("operator", "billing"), ("operator",)], ("operator", [])),
        ([("viewer", "billing"), ("operator",)], ("operator", [])),
    ],
)
def test_only_the_highest_role_applies_with_its_own_namespaces(make_user, teams, expected):
    user = make_user(None)
    user.groups.add(*(team(*one) for one in teams))

    assert access(user) == expected


def test_merging_never_gives_what_no_group_gave():
    chance, places = random.Random(1), ["a", "b", "c"]
    everything = sorted(PERMISSIONS[Role.ADMIN])
    for _ in range(500):
        grants = [
            Grant(
                frozenset(chance.sample(everything, chance.randint(1, 5))),
                frozenset(chance.sample(places, chance.randint(0, 2))) or None,
            )
            for _ in range(chance.randint(1, 4))
        ]
        reached = reach(grants)
        for place in [*places, "elsewhere"]:
            here = [one for one in grants if one.namespaces is None or place in one.namespaces]
            complete = {p for one in here for p in one.permissions} == {
                p for one in grants for p in one.permissions
            }
            assert (reached is None or place in reached) == complete


def test_a_persons_own_binding_still_confines_them(make_user):
    bound, unbound = make_user("viewer", ["billing"], "bound"), make_user("viewer")
    apart, outsider = make_user("viewer", ["default"], "apart"), make_user("admin", ["shop"])
    team("operator", "billing", "shop").user_set.add(bound, unbound, apart)

    assert access(bound) == ("operator", ["billing"])
    assert access(unbound) == ("operator", ["billing", "shop"])
    assert access(outsider) == ("admin", ["shop"])
    assert access(apart)[0] is None
    assert "no namespace in common" in principal_for_user(reloaded(apart.pk)).refusal


def test_a_group_confines_neither_a_superuser_nor_a_persons_own_permissions(make_user):
    root, trusted = make_user(None, name="root"), make_user(None)
    root.is_superuser = True
    root.save()
    trusted.user_permissions.add(StoredPermission.objects.get(codename="view"))
    team("viewer", "billing").user_set.add(root, trusted)

    assert (access(root), access(trusted)) == (("admin", []), ("viewer", []))


def test_members_are_refused_other_namespaces_and_lose_their_sessions_with_the_role(visit):
    member, group = visit(None), team("operator", "billing")
    member.user.groups.add(group)
    assert member.open(namespace="billing").status == 200
    assert member.open(namespace="shop").status == 403

    grant_group(admin, group, None)
    grant_group(admin, group, Role.OPERATOR, ["billing"])

    assert "Sign in again" in member.open(namespace="billing").text()


def test_only_an_unbound_admin_gives_a_human_role_to_a_projects_own_group():
    group = Group.objects.create(name="team")
    with pytest.raises(Forbidden):
        grant_group(principal("admin", namespaces=["shop"]), group, Role.VIEWER, ["shop"])
    with pytest.raises(Invalid, match="for tokens"):
        grant_group(admin, group, Role.WORKER)
    with pytest.raises(Invalid, match="is a role"):
        grant_group(admin, Group.objects.get(name="Deck viewer"), Role.ADMIN)

    assert audited() == []


def test_an_admin_adds_changes_and_deletes_a_groups_role_and_each_is_audited(visit):
    boss, group = visit("admin"), Group.objects.create(name="Billing")
    group.permissions.add(StoredPermission.objects.get(codename="view_user"))
    client = boss.client
    client.handler.enforce_csrf_checks = False
    assert boss.open().follow("Group roles", within="header").status == 200

    form = {"group": group.pk, "role": "operator"}
    for unclear in ({}, {"everywhere": "on", "namespaces": ["shop"]}):
        assert "Tick either" in client.post(f"{LIST}add/", form | unclear).text
    client.post(f"{LIST}add/", form | {"namespaces": ["billing"]})
    assert "already exists" in client.post(f"{LIST}add/", form | {"everywhere": "on"}).text
    assert "billing" in client.get(LIST).text

    change = f"{LIST}{group.pk}/change/"
    shown = client.get(change).context["adminform"].form["shown"].value()
    for _ in range(2):
        client.post(change, {"role": "viewer", "everywhere": "on", "shown": shown})
    stale = client.post(change, {"role": "admin", "everywhere": "on", "shown": shown}, follow=True)
    assert "nothing was saved" in stale.text
    client.post(f"{LIST}{group.pk}/delete/", {"post": "yes"})

    assert audited() == [
        "admin gave the group Billing the operator role in billing",
        "admin gave the group Billing the viewer role in every namespace",
        "admin removed the access of the group Billing",
    ]
    assert [one.codename for one in group.permissions.all()] == ["view_user"]
    assert not GroupBinding.objects.exists()


@pytest.mark.parametrize("who", [("viewer",), ("operator",), ("admin", ["billing"])])
def test_nobody_else_sees_or_changes_a_groups_role(visit, who):
    visitor, group = visit(*who), team("viewer", "billing")
    visitor.client.handler.enforce_csrf_checks = False
    form = {"group": group.pk, "role": "admin", "everywhere": "on", "post": "yes"}

    for page in ("", "add/", f"{group.pk}/change/", f"{group.pk}/delete/"):
        assert visitor.client.get(LIST + page).status_code in (302, 403)
        assert visitor.client.post(LIST + page, form).status_code in (302, 403)
    assert access_of_group(group) == {"role": "viewer", "namespaces": ["billing"]}
    assert "Group roles" not in visitor.open().text("header")


@pytest.mark.slow
def test_the_pages_pass_axe_on_a_phone(visit, page):
    client, group = visit("admin").client, team("operator", "billing")

    serve_in_process(page, client)
    page.set_viewport_size({"width": 375, "height": 667})
    for rest in ("", "add/", f"{group.pk}/change/", f"{group.pk}/delete/"):
        page.goto(f"http://localhost{LIST}{rest}")
        assert Axe().run(page).response["violations"] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
