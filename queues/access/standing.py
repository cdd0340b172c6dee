"""What the database says of a user's access, all as of one moment."""

from datetime import timedelta
from functools import cache
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group, Permission
from django.db import connection

from queues.access.merging import Grant

# Single sign-on often clears a user's groups and refills them, just after a sign-in.
REFILL_WITHIN = timedelta(seconds=30)
# One statement, so that a role is never paired with the namespaces of another moment.
# Raw, because every page runs it and the ORM would treble its cost.
STANDING = """
    SELECT ARRAY(SELECT namespace FROM deck_binding WHERE user_id = %(user)s),
        coalesce((
            SELECT removals + ((cleared_at <= statement_timestamp() - %(refill)s) IS TRUE)::integer
            FROM deck_person WHERE user_id = %(user)s
        ), 0),
        (
            SELECT coalesce(json_agg(json_build_array(codename, namespaces)), '[]')
            FROM (
                SELECT permission_id, namespaces FROM auth_group_permissions
                LEFT JOIN deck_group_binding USING (group_id) WHERE group_id IN ({groups})
                UNION ALL SELECT *, NULL FROM ({own}) own
            ) given
            JOIN auth_permission p ON p.id = permission_id
            JOIN django_content_type t ON t.id = content_type_id AND app_label = 'queues'
        )
"""


class Standing(NamedTuple):
    bound: list[str]  # The namespaces of their own binding.
    removals: int  # How often their access was removed.
    grants: list[Grant]  # Those of their Django groups, and the permissions that are their own.


def standing(user: Any) -> Standing:
    if connection.vendor == "sqlite":  # A project's tests sign in there, where Deck has no data.
        return Standing([], 0, [])
    asked = {"user": user._meta.pk.get_db_prep_value(user.pk, connection), "refill": REFILL_WITHIN}
    with connection.cursor() as cursor:
        cursor.execute(_statement(get_user_model()), asked)
        [(bound, removals, given)] = cursor.fetchall()
    grants = [Grant(frozenset([name]), frozenset(where or ()) or None) for name, where in given]
    return Standing(bound, removals, grants)


@cache
def _statement(users: Any) -> str:
    groups, own = _ids(users, "groups", Group), _ids(users, "user_permissions", Permission)
    return STANDING.format(groups=groups, own=own)


def _ids(users: Any, relation: str, model: type) -> str:
    """A project's user model names these tables and their columns, and may have neither."""
    if not (through := getattr(getattr(users, relation, None), "through", None)):
        return "SELECT 0 WHERE false"
    quote, keys = connection.ops.quote_name, [f for f in through._meta.fields if f.is_relation]
    given = next(quote(key.column) for key in keys if issubclass(model, key.related_model))
    to = next(quote(key.column) for key in keys if issubclass(users, key.related_model))
    return f"SELECT {given} FROM {quote(through._meta.db_table)} WHERE {to} = %(user)s"
