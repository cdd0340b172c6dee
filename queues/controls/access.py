"""Roles for people and tokens for programs."""

import json
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db import IntegrityError

from queues import audit, names
from queues.access import Permission, Principal, Role, removals, tokens
from queues.access.roles import HUMAN_ROLES
from queues.db.queries import now
from queues.db.transactions import short_transaction
from queues.dispatch import wakeups
from queues.errors import Changed, Conflict, Invalid, NotFound
from queues.models import AuditEntry, Binding, Person, Token

LONGEST_TOKEN_LIFE = 10 * 365 * 24 * 3600
REPEAT_WITHIN = timedelta(minutes=5)


def access_of(user: Any) -> dict[str, Any]:
    """The role and namespaces that `grant` gave."""
    groups = set(user.groups.values_list("name", flat=True))
    roles = [role.value for role in HUMAN_ROLES if role.group in groups]
    bound = Binding.objects.filter(user_id=user.pk).values_list("namespace", flat=True)
    return {"role": roles[-1] if roles else None, "namespaces": sorted(bound)}


def grant(
    principal: Principal,
    user: Any,
    role: Role | None,
    namespaces: Iterable[str] = (),
    *,
    shown: dict[str, Any] | None = None,
    reason: str = "",
) -> None:
    """Replace the user's role and binding. No namespaces means all; no role, no access.

    `shown` is the `access_of` that the decision rested on, and must still hold.
    """
    principal.require(Permission.MANAGE, None)
    require_human(role)
    bound = sorted(set(map(names.namespace, namespaces)))
    with short_transaction():
        stored = get_user_model()._default_manager.select_for_update().get(pk=user.pk)
        before = access_of(user)
        after = {"role": role.value if role else None, "namespaces": bound}
        if before == after:
            return
        if shown is not None and shown != before:
            raise Changed
        user.groups.remove(*Group.objects.filter(name__in=[r.group for r in HUMAN_ROLES]))
        if role:
            user.groups.add(Group.objects.get(name=role.group))
        elif before["role"]:
            removals.note_if_removed(user.pk)
        Binding.objects.filter(user_id=user.pk).delete()
        Binding.objects.bulk_create(Binding(user_id=user.pk, namespace=name) for name in bound)
        if any(field.name == "is_staff" for field in stored._meta.concrete_fields):
            user.is_staff = _settle_staff_flag(stored, role)
        record_about(principal, audit.Action.GRANT, user, before=before, after=after, reason=reason)


def require_human(role: Role | None) -> None:
    if role == Role.WORKER:
        raise Invalid(
            "role", "The worker role is for tokens. People are viewer, operator or admin."
        )


def _settle_staff_flag(user: Any, role: Role | None) -> bool:
    """The audit is in the Django admin, which lets only staff in. Returns the flag."""
    needed = role in (Role.OPERATOR, Role.ADMIN)
    person = Person.objects.filter(user_id=user.pk)
    if needed and not user.is_staff:
        Person.objects.update_or_create(user_id=user.pk, defaults={"made_staff": True})
    elif needed or not person.filter(made_staff=True).update(made_staff=False) or user.is_superuser:
        return bool(user.is_staff)
    user.is_staff = needed
    user.save(update_fields=["is_staff"])
    return needed


def record_about(principal: Principal, action: audit.Action, user: Any, **change: Any) -> None:
    """Call it in the transaction that changes the user, having checked the permission."""
    subject = str(user.get_username())[: names.LONGEST_NAME]
    audit.record(principal, action, None, now(), subject=subject, **change)


def live_tokens_made_by(user: Any) -> list[Token]:
    creations = AuditEntry.objects.filter(namespace="", action=audit.Action.CREATE_TOKEN)
    latest = creations.order_by("subject", "-id").distinct("subject").values("id")
    made = creations.filter(id__in=latest, actor_type="auth:user", actor_id=str(user.pk))
    found, at = Token.objects.filter(name__in=made.values("subject")), now()
    return [token for token in found.order_by("name") if token.state(at) == "live"]


def create_token(
    principal: Principal,
    name: str,
    role: Role,
    namespaces: Iterable[str] = (),
    expires_in_seconds: int | None = None,
    request_id: str = "",
) -> tuple[Token, str]:
    """The token and its secret, which is stored nowhere.

    A prompt repeat of the call with the same random `request_id` gets the same answer.
    """
    bound = sorted(set(map(names.namespace, namespaces)))
    _require_over(principal, bound)
    if not (name := names.text(name.strip(), "name", 100)) or not name.isprintable():
        raise Invalid("name", "A token needs a name, on one line.")
    if expires_in_seconds is not None and not 1 <= expires_in_seconds <= LONGEST_TOKEN_LIFE:
        raise Invalid("expires", "A token's expiry is from 1 second to 10 years away.")
    call = [request_id, principal.id, name, role, bound, expires_in_seconds]
    secret = tokens.new_secret(json.dumps(call) if request_id else None)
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
        return _made_already(name, secret), secret
    return token, secret


def _made_already(name: str, secret: str) -> Token:
    token, at = Token.objects.filter(digest=tokens.digest(secret)).first(), now()
    if token is None:
        raise Conflict(f"A token named {name!r} exists. Revoke it or choose another name.")
    if token.state(at) != "live" or token.created_at < at - REPEAT_WITHIN:
        raise Conflict(f"This form has already made the token {name!r}, which is not shown again.")
    return token


def revoke_token(principal: Principal, name: str, token_id: int | None = None) -> Token:
    """With `token_id`, never a later token that was given the same name."""
    name = names.text(name.strip(), "name", 100)
    with short_transaction():
        token = Token.objects.select_for_update().filter(name=name, revoked_at=None).first()
        if token and token_id not in (None, token.id):
            token = None
        if token is None:
            principal.require(Permission.MANAGE, min(principal.namespaces, default=None))
            raise NotFound(f"There is no live token named {name!r}.")
        _require_over(principal, token.namespaces)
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
