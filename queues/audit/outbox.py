"""Webhook messages that are owed.

Every process writes them, since the one that records an expiry may not know the URL.
"""

import json
import uuid
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.db.models.functions import Now

from queues import conf
from queues.audit.sentences import sentence
from queues.db.queries import rows, to_json
from queues.db.targets import Target
from queues.db.transactions import commit_at_once
from queues.dispatch import gates, holds
from queues.models import AuditEntry, Delivery
from queues.models.engines import in_words
from queues.wording.holds import still_held

SETS = ("pause", "deactivate")
LIFTS = ("resume", "expire", "activate")
# Longer than a send can take, so it lapses only if its process died.
TURN = timedelta(seconds=30)

ADD = """
    INSERT INTO deck_delivery (message, created_at, due_at)
    VALUES (%s, statement_timestamp(), statement_timestamp())
"""
# A message about many queues keeps its place among all of its namespace's.
SAME_TARGET = """
    other.message -> 'namespace' = d.message -> 'namespace' AND (
        other.message ? 'queues' OR d.message ? 'queues'
        OR other.message -> 'queue' = d.message -> 'queue'
        AND other.message -> 'task' IS NOT DISTINCT FROM d.message -> 'task'
        AND other.message -> 'group' IS NOT DISTINCT FROM d.message -> 'group'
    )
"""
# A queue's messages go in order, so that "resumed" never arrives before "paused". The lock has a
# statement to itself, so that the next one sees the turn that a rival has just taken. Messages that
# have long been due are made due again, or a process with no webhook would prune them.
TAKE = f"""
    SELECT pg_advisory_xact_lock(hashtextextended('deck webhook', 0));
    UPDATE deck_delivery SET due_at = now() WHERE due_at < now() - interval '30 minutes';
    UPDATE deck_delivery SET tries = tries + 1, sending_until = clock_timestamp() + %(turn)s
    WHERE id = (
        SELECT id FROM deck_delivery d
        WHERE due_at <= clock_timestamp()
            AND NOT EXISTS (SELECT FROM deck_delivery other WHERE id < d.id AND {SAME_TARGET})
        ORDER BY due_at, id LIMIT 1
    ) AND NOT EXISTS (SELECT FROM deck_delivery WHERE sending_until > clock_timestamp())
    RETURNING id, tries, message::text, extract(epoch FROM clock_timestamp() - created_at)::float8,
        coalesce(extract(epoch FROM clock_timestamp() - wrong_address_since), 0)::float8
"""
# Those behind it are put off too, or they would be pruned as unwanted.
PUT_OFF = f"""
    UPDATE deck_delivery other SET
        due_at = clock_timestamp() + %(delay)s, sending_until = clock_timestamp() + %(all_wait)s,
        wrong_address_since = CASE WHEN %(wrong_address)s
            THEN coalesce(d.wrong_address_since, clock_timestamp()) END
    FROM deck_delivery d WHERE d.id = %(id)s AND d.tries = %(tries)s AND {SAME_TARGET}
"""
PRUNE = """
    DELETE FROM deck_delivery WHERE id IN (
        SELECT id FROM deck_delivery WHERE due_at < now() - interval '1 hour' FOR UPDATE SKIP LOCKED
    )
"""


@dataclass(frozen=True)
class Owed:
    id: int
    tries: int  # This one included.
    message: dict[str, Any]
    age_seconds: float
    wrong_address_seconds: float


def event_name(event: str, target: Target) -> str:
    """`task_pause` for a task's `pause`, which with its null queue would read as Pause all."""
    return f"{target.kind}_{event}" if target.is_narrow else str(event)


def announce(entry: AuditEntry, at: str | None, left: list[holds.Hold] | None) -> None:
    target = Target(entry.namespace, entry.queue, entry.task, entry.group)
    remaining = []
    if entry.plain_action in LIFTS:
        remaining = holds.within(target) if left is None else left
    said, rest = sentence(entry), still_held(remaining)
    # This is written with the change, before any gate can have heard of it.
    if (rest or entry.action in SETS) and (gated := gates.engines(target, remaining)):
        rest += f" {in_words(gated)} workers stop only once their gates confirm."
        if entry.action == "pause":
            said = replace(said, verb="set a pause on")
    add(
        entry.action,
        target,
        f"{said}.{rest}",
        at=at,
        actor=entry.actor,
        actor_type=entry.actor_type,
        key=entry.subject or None,
        reason=entry.reason,
        before=entry.before,
        after=entry.after,
    )


def add(event: str, target: Target, text: str, **fields: Any) -> None:
    message = {
        "id": str(uuid.uuid4()),
        "event": event,
        "namespace": target.namespace,
        "queue": target.queue,
        **({"task": target.task, "group": target.group} if target.is_narrow else {}),
        "text": text,
        **fields,
    }
    rows(ADD, [to_json(message)])


def take() -> Owed | None:
    """The next message to send, unless another process is sending one."""
    if not Delivery.objects.filter(due_at__lte=Now()).exists():
        return None
    for id_, tries, message, *ages in commit_at_once(TAKE, {"turn": TURN})[-1]:
        return Owed(id_, tries, json.loads(message), *ages)
    return None


def settle(owed: Owed) -> None:
    Delivery.objects.filter(id=owed.id).delete()


def put_off(owed: Owed, seconds: float, *, all_wait: float, wrong_address: bool) -> None:
    """For `all_wait` seconds no message is sent, whatever its queue."""
    params = {
        "id": owed.id,
        "tries": owed.tries,
        "delay": timedelta(seconds=max(seconds, all_wait)),
        "all_wait": timedelta(seconds=all_wait) if all_wait else None,
        "wrong_address": wrong_address,
    }
    commit_at_once(PUT_OFF, params)


def prune() -> bool:
    """Drop what nobody has tried for an hour: no process has a webhook."""
    if not conf.webhook_url():  # Or those left by a long stop would go before their first try.
        rows(PRUNE)
    return False
