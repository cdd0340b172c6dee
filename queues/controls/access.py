"""Roles for people and tokens for programs."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import Group
from django.db import IntegrityError

from queues import audit, names
from queues.access import Permission, Principal, Role, tokens
from queues.access.roles import HUMAN_ROLES
from queues.db.queries import now
from queues.db.transactions import short_transaction
from queues.dispatch import wakeups
from queues.errors import Conflict, Invalid, NotFound
from queues.models import Binding, Token

LONGEST_TOKEN_LIFE = 10 * 365 * 24 * 3600


def access_of(user: Any) -> dict[str, Any]:
    """The role and namespaces that `grant` gave."""
    groups = set(user.groups.values_list("name", flat=True))
    roles = [role.value for role in HUMAN_ROLES if role.group in groups]
    bound = Binding.objects.filter(user_id=user.pk).values_list("namespace", flat=True)
    return {"role": roles[-1] if roles else None, "namespaces": sorted(bound)}


def grant(
    principal: Principal, user: Any, role: Role | None, namespaces: Iterable[str] = ()
) -> None:
    """Replace the user's role and binding. No namespaces means all; no role, no access."""
    principal.require(Permission.MANAGE, None)
    if role == Role.WORKER:
        raise Invalid(
            "role", "The worker role is for tokens. People are viewer, operator or admin."
        )
    bound = sorted(set(map(names.namespace, namespaces)))
    with short_transaction():
        type(user)._default_manager.select_for_update().get(pk=user.pk)
        before = access_of(user)
        after = {"role": role.value if role else None, "namespaces": bound}
        if before == after:
            return
        user.groups.remove(*Group.objects.filter(name__in=[r.group for r in HUMAN_ROLES]))
        if role:
            user.groups.add(Group.objects.get(name=role.group))
        Binding.objects.filter(user_id=user.pk).delete()
        Binding.objects.bulk_create(Binding(user_id=user.pk, namespace=name) for name in bound)
        # The audit is in the Django admin, which lets only staff in.
        has_staff_flag = any(field.name == "is_staff" for field in user._meta.concrete_fields)
        if has_staff_flag and role in (Role.OPERATOR, Role.ADMIN):
            user.is_staff = True
            user.save(update_fields=["is_staff"])
        subject = str(user.get_username())[: names.LONGEST_NAME]
        audit.record(
            principal, audit.Action.GRANT, None, now(), subject=subject, before=before, after=after
        )


def record_new_password(principal: Principal, user: Any) -> None:
    """Call it in the transaction that saves the password."""
    principal.require(Permission.MANAGE, None)
    subject = str(user.get_username())[: names.LONGEST_NAME]
    audit.record(principal, audit.Action.SET_PASSWORD, None, now(), subject=subject)


def create_token(
    principal: Principal,
    name: str,
    role: Role,
    namespaces: Iterable[str] = (),
    expires_in_seconds: int | None = None,
) -> tuple[Token, str]:
    """The token and its secret, which is stored nowhere."""
    bound = sorted(set(map(names.namespace, namespaces)))
    _require_over(principal, bound)
    if not (name := names.text(name.strip(), "name", 100)) or not name.isprintable():
        raise Invalid("name", "A token needs a name, on one line.")
    if expires_in_seconds is not None and not 1 <= expires_in_seconds <= LONGEST_TOKEN_LIFE:
        raise Invalid("expires", "A token's expiry is from 1 second to 10 years away.")
    secret = tokens.new_secret()
    try:
        with short_transaction():
            at = now()
            token = Token.objects.create(
                name=name,
                digest=tokens.digest(secret),
                role=role,
                namespaces=bound,
                expires_at=at + timedelta(seconds=expires_in_seconds)
                if expires_in_seconds
                else None,
            )
            action = audit.Action.CREATE_TOKEN
            audit.record(principal, action, None, at, subject=name, after=_describe(token))
    except IntegrityError:
        raise Conflict(
            f"A token named {name!r} exists. Revoke it or choose another name."
        ) from None
    return token, secret


def revoke_token(principal: Principal, name: str) -> Token:
    name = names.text(name.strip(), "name", 100)
    with short_transaction():
        token = Token.objects.select_for_update().filter(name=name, revoked_at=None).first()
        _require_over(principal, token.namespaces if token else [])
        if token is None:
            raise NotFound(f"There is no live token named {name!r}.")
        token.revoked_at = at = now()
        token.save(update_fields=["revoked_at"])
        action = audit.Action.REVOKE_TOKEN
        audit.record(principal, action, None, at, subject=name, before=_describe(token))
        wakeups.wake_all()  # Ends its long polls.
    return token


def _require_over(principal: Principal, namespaces: list[str]) -> None:
    """A bound admin manages only tokens that reach no further than they do."""
    reach: Iterable[str | None] = namespaces or [None]
    for namespace in reach:
        principal.require(Permission.MANAGE, namespace)


def _describe(token: Token) -> dict[str, Any]:
    return {
        "role": str(token.role),
        "namespaces": token.namespaces,
        "expires_at": audit.timestamp(token.expires_at),
    }
