"""Who did something, in words. A token's name is free text, so it never passes for a person's."""

from queues.access.principals import TOKEN, Actor
from queues.models import AuditEntry

TOKEN_MARK = " (token)"


def named(label: str, actor_type: str | None) -> str:
    return label + TOKEN_MARK if actor_type == TOKEN else label


def actor_name(actor: Actor) -> str:
    return named(actor["label"], actor["type"])


def author(entry: AuditEntry) -> str:
    return named(entry.actor, entry.actor_type)
