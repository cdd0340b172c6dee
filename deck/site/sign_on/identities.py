"""The users that the provider's accounts become, and the access that their groups give."""

import re
from itertools import count
from typing import Any

from django.contrib.auth.models import User

from deck.site.sign_on.config import Mapping, SignOn
from deck.site.sign_on.outcomes import Account
from queues import names
from queues.access import Entrance, Principal, Role, merging
from queues.access.roles import HUMAN_ROLES, PERMISSIONS
from queues.controls.access import access_of, grant, live_tokens_made_by
from queues.db.queries import rows
from queues.db.transactions import short_transaction
from queues.models import Identity

ACTOR = Principal("system", "sign-on", "Single sign-on", Entrance.SYSTEM, PERMISSIONS[Role.ADMIN])
_LOCK = int.from_bytes(b"decksign")


def uses_sign_on(user: Any) -> bool:
    return Identity.objects.filter(user_id=user.pk).exists()


def apply_groups(config: SignOn, account: Account) -> User | None:
    """Replace the account's access with what its groups give now. None if that is nothing."""
    matched = [one for one in config.mappings if one.group in account.groups]
    role, namespaces = _access(matched)
    with short_transaction():
        # Two first sign-ins must share neither an account nor a name.
        rows(f"SELECT pg_advisory_xact_lock({_LOCK})")
        known = Identity.objects.filter(issuer=config.issuer, subject=account.subject).first()
        if not known and not role:
            return None
        user = known.user if known else _new_user(config.issuer, account)
        grant(ACTOR, user, role, namespaces, reason=_reason(user, account, matched))
    return user if role else None


def _access(matched: list[Mapping]) -> tuple[Role | None, frozenset[str]]:
    role = max((Role(one.role) for one in matched), key=HUMAN_ROLES.index, default=None)
    grants = [merging.Grant(PERMISSIONS[Role(one.role)], one.namespaces) for one in matched]
    return role, merging.reach(grants) or frozenset()


def _new_user(issuer: str, account: Account) -> User:
    """No password account's name can have a space or a bracket, so neither passes for the other."""
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(account.name).strip())[:130]
    offered = (f"{stem} (SSO {number})" if number > 1 else f"{stem} (SSO)" for number in count(1))
    name = next(one for one in offered if not User.objects.filter(username__iexact=one).exists())
    user = User.objects.create_user(name)
    Identity.objects.create(user=user, issuer=issuer, subject=account.subject)
    return user


def _reason(user: User, account: Account, matched: list[Mapping]) -> str:
    groups = ", ".join(sorted({one.group for one in matched})) or "none"
    said = f"Signed in as the subject {account.subject}. Mapped groups: {groups}."
    if access_of(user)["role"] and (made := live_tokens_made_by(user)):
        said += f" Tokens that they created still work: {', '.join(map(str, made))}."
    return said[: names.LONGEST_REASON]
