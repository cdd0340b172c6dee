"""A request that races a change of access gets the old access or the new, never a blend."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import Group
from django.db import connection, connections

from queues.access import Permission, Role, principal_for_user
from queues.access.principals import reloaded
from queues.controls.access import grant
from queues.controls.group_access import grant_group
from tests.support.deck import admin

CHANGES = {
    "a viewer everywhere": lambda user, _: grant(admin, user, Role.VIEWER),
    "no access": lambda user, _: grant(admin, user, None),
    "the group views everywhere": lambda _, group: grant_group(admin, group, Role.VIEWER),
    "the group has no role": lambda _, group: grant_group(admin, group, None),
    "out of the group": lambda user, group: user.groups.remove(group),
}


def on_another_connection(change, *arguments):
    with ThreadPoolExecutor(1) as other:
        other.submit(change, *arguments).result()
        other.submit(connections.close_all).result()


@pytest.mark.parametrize("name", CHANGES)
def test_an_operator_of_one_namespace_never_controls_another(make_user, name):
    for moment in count():
        user, group = make_user(None, name=f"u{moment}"), Group.objects.create(name=moment)
        if "group" in name:
            grant_group(admin, group, Role.OPERATOR, ["billing"]), user.groups.add(group)
        else:
            grant(admin, user, Role.OPERATOR, ["billing"])
        asking, queries = reloaded(user.pk), count()

        def change_first(execute, *query, user=user, group=group, at=moment, queries=queries):
            if next(queries) == at:
                on_another_connection(CHANGES[name], user, group)
            return execute(*query)

        with connection.execute_wrapper(change_first):
            found = principal_for_user(asking)
        assert not found.may(Permission.CONTROL, "shop"), moment
        if next(queries) <= moment:  # The change has been tried before each query.
            assert moment > 1 and found.may(Permission.CONTROL, "billing")
            break


class Directory(ModelBackend):
    def get_group_permissions(self, user_obj, obj=None):
        given = getattr(user_obj, "from_directory", set())
        return super().get_group_permissions(user_obj, obj) | given


def test_a_permission_that_only_a_backend_gives_still_counts(make_user, settings):
    settings.AUTHENTICATION_BACKENDS = [f"{__name__}.Directory"]
    user = reloaded(make_user(None).pk)
    user.from_directory = {"queues.view"}

    assert principal_for_user(user).role == Role.VIEWER
