"""Access that is removed ends at once. These hold in a host project as on the site."""

import re

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.db import transaction
from django.test.utils import isolate_apps

from queues.access import Role, principal_for_token, principal_for_user
from queues.controls.access import grant, revoke_token
from queues.controls.namespaces import create_namespace
from queues.models import AuditEntry, Job, Repair
from queues.sweep import steps
from tests.support.deck import PASSWORD, add_jobs, admin, backdate, state
from tests.support.repairs import confirm, preview, where
from tests.support.visitor import Visitor

AUDIT = "/admin/queues/auditentry/"

pytestmark = pytest.mark.usefixtures("host_sessions")


def is_staff(user):
    return User.objects.get(pk=user.pk).is_staff


def deactivate_for_a_while(user):
    for active in (False, True):
        user.is_active = active
        user.save()


@pytest.mark.parametrize(
    "remove",
    [
        lambda user: grant(admin, user, None),
        lambda user: user.groups.set([]),
        lambda user: Group.objects.get(name=Role.OPERATOR.group).user_set.remove(user),
        deactivate_for_a_while,
    ],
    ids=["by grant", "by the user's groups", "by the group's users", "by is_active"],
)
def test_a_session_from_before_a_removal_stays_out_of_deck_but_not_out_of_the_project(me, remove):
    form = me.open("pause", queue="default")
    remove(me.user)
    grant(admin, me.user, Role.OPERATOR)

    refused = form.press("Pause queue")
    assert refused.status == 403 and not state().holds
    assert "was removed" in refused.text() and "Sign out" in refused.texts("button")
    assert me.client.get(AUDIT).status_code == 403
    assert me.client.get("/admin/").status_code == 200
    assert Visitor(me.user).open().status == 200


def let_a_minute_pass():
    backdate("deck_person", 60, "cleared_at")


@pytest.mark.parametrize(
    ("holder", "remove"),
    [
        ("user", lambda user, group: user.user_permissions.set([])),
        ("user", lambda user, group: user.user_permissions.clear()),
        ("user", lambda user, group: deactivate_for_a_while(user)),
        ("group", lambda user, group: user.groups.clear()),
        ("group", lambda user, group: user.groups.remove(group)),
        ("group", lambda user, group: group.user_set.clear()),
        ("group", lambda user, group: group.permissions.set([])),
        ("group", lambda user, group: group.delete()),
    ],
)
def test_any_other_way_to_take_the_last_permission_ends_sessions(make_user, holder, remove):
    user, group = make_user(None), Group.objects.create(name="support")
    view = Permission.objects.get(content_type__app_label="queues", codename="view")
    user.groups.add(group)
    (user.user_permissions if holder == "user" else group.permissions).add(view)
    old, other = Visitor(user), Visitor(make_user("viewer"))
    assert old.open().status == 200

    remove(user, group)
    let_a_minute_pass()
    user.user_permissions.add(view)

    assert [one.open().status for one in (old, Visitor(user), other)] == [403, 200, 200]


def test_a_sign_in_between_clearing_and_refilling_lasts_until_the_next_removal(me):
    operators = Group.objects.get(name=Role.OPERATOR.group)
    me.user.groups.clear()
    new = Visitor(me.user)
    me.user.groups.add(operators)
    let_a_minute_pass()
    assert [one.open().status for one in (me, new)] == [200, 200]
    me.user.groups.remove(operators)
    me.user.groups.add(operators)
    assert [one.open().status for one in (me, new)] == [403, 403]


def test_signing_in_again_does_not_revive_a_copy_of_the_old_session(me, client, settings):
    client.cookies[settings.SESSION_COOKIE_NAME] = me.client.session.session_key
    grant(admin, me.user, None)
    grant(admin, me.user, Role.OPERATOR)

    token = me.client.get("/login/").context["csrf_token"]
    form = {"username": "operator", "password": PASSWORD, "csrfmiddlewaretoken": token}
    assert me.client.post("/login/", form, follow=True).status_code == 200
    assert client.get("/").status_code == 302


def test_moving_between_roles_or_refilling_the_groups_ends_no_session(me):
    viewers = Group.objects.get(name=Role.VIEWER.group)
    grant(admin, me.user, Role.ADMIN)
    me.user.groups.set([viewers])
    me.user.groups.clear()
    me.user.groups.add(viewers)
    with transaction.atomic():
        me.user.groups.remove(viewers)
        me.user.groups.add(viewers)
    assert me.open().status == 200


def test_a_lowered_role_or_a_narrowed_binding_applies_to_a_form_that_is_already_open(me):
    create_namespace(admin, "billing")
    form = me.open("pause", namespace="default", queue="default")
    for access in (Role.VIEWER, []), (Role.OPERATOR, ["billing"]):
        grant(admin, me.user, *access)
        assert form.press("Pause queue").status == 403
    assert not state().holds


@pytest.mark.parametrize("role", [Role.VIEWER, None])
def test_deck_takes_back_only_the_staff_flag_that_it_gave(make_user, role):
    given, own = make_user("operator"), User.objects.create_user("own", is_staff=True)
    for user in given, own:
        grant(admin, user, Role.ADMIN)
        grant(admin, user, role)
    assert (is_staff(given), is_staff(own)) == (False, True)

    User.objects.filter(pk=given.pk).update(is_staff=True)  # Now the project's.
    grant(admin, given, Role.OPERATOR)
    grant(admin, given, role)
    assert is_staff(given)


def test_a_superuser_loses_nothing_with_their_role(me):
    User.objects.update(is_superuser=True)
    grant(admin, me.user, None)
    assert me.client.get(AUDIT).status_code == 200


@pytest.mark.parametrize(
    ("role", "change", "status"),
    [
        (None, {"is_superuser": False}, 403),
        (None, {"is_superuser": False, "is_active": False}, 403),
        (None, {"email": "root@example.com"}, 200),
        ("viewer", {"is_superuser": False}, 200),
    ],
)
def test_ceasing_to_be_a_superuser_ends_sessions_unless_a_role_is_left(
    make_user, role, change, status
):
    user = make_user(role)
    User.objects.update(is_superuser=True)
    old = Visitor(user)
    user.refresh_from_db()
    vars(user).update(change)
    user.save()
    User.objects.update(is_superuser=True, is_active=True)
    assert [one.open().status for one in (old, Visitor(user))] == [status, 200]


def test_a_projects_proxy_of_its_user_model_ends_sessions_too(me):
    with isolate_apps("django.contrib.auth"):

        class Employee(User):
            class Meta:
                proxy, app_label = True, "auth"

    deactivate_for_a_while(Employee.objects.get(pk=me.user.pk))
    assert me.open().status == 403


def test_saving_someone_who_never_had_access_is_no_removal(make_user):
    user = make_user(None)
    deactivate_for_a_while(user)
    assert "You have no role" in principal_for_user(user).refusal


def begin_cancelling(principal):
    add_jobs(30)
    confirm(preview("cancel", where("waiting")), by=principal)


@pytest.mark.parametrize(
    ("access", "left"),
    [((None,), 20), ((Role.VIEWER,), 20), ((Role.ADMIN, ["billing"]), 20), ((Role.ADMIN,), 0)],
)
def test_a_repair_goes_on_only_while_whoever_confirmed_it_may(me, small_batches, access, left):
    begin_cancelling(principal_for_user(me.user))
    grant(admin, me.user, *access)
    steps.run_all()

    assert Job.objects.count() == left
    assert Repair.objects.get().status == ("stopped" if left else "done")
    stops = AuditEntry.objects.filter(action="stop_repair").values_list("actor", "reason")
    reason = "operator, who confirmed it, no longer has the access that it needs."
    assert list(stops) == ([("Deck", reason)] if left else [])


def test_a_repair_stops_when_its_token_is_revoked(make_token, small_batches, me):
    begin_cancelling(principal_for_token(make_token(name="script")))
    revoke_token(admin, "script")
    steps.run_all()
    assert Job.objects.count() == 20
    page = me.client.get(f"/repairs/{Repair.objects.get().id}/").text
    assert re.search("by Deck, because .*script.* lost the access that it needs", page)
