"""Records one change to several queues: an entry for each, and few webhook messages."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.db import transaction

from queues import names
from queues.access import Principal
from queues.audit import entries, outbox
from queues.audit.entries import Action
from queues.audit.sentences import sentence
from queues.db.queries import rows, to_json
from queues.db.targets import Target
from queues.dispatch import gates, holds
from queues.models import AuditEntry, Engine, Queue
from queues.models.engines import in_words
from queues.wording.holds import still_held
from queues.wording.parts import some_of

# More than this share one message, which has an event of its own.
MOST_ANNOUNCED_SINGLY = 10
MOST_IN_A_MESSAGE = 1000

ADD = """
    INSERT INTO deck_audit_entry (
        at, actor, actor_type, actor_id, entrance, action, namespace, queue, subject,
        before, after, reason
    )
    SELECT %(at)s, %(actor)s, %(actor_type)s, %(actor_id)s, %(entrance)s, %(action)s,
        %(namespace)s, one ->> 0, %(subject)s, nullif(one -> 1, 'null'), nullif(one -> 2, 'null'),
        %(reason)s
    FROM jsonb_array_elements(%(changes)s) one
"""


class Change(NamedTuple):
    queue: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


def record_each(
    principal: Principal,
    action: Action,
    namespace: str,
    at: datetime,
    changes: Sequence[Change],
    *,
    subject: str = "",
    reason: str = "",
) -> None:
    """As `record` for each queue. However many there are, it takes a few statements."""
    if len(changes) <= MOST_ANNOUNCED_SINGLY:
        record = partial(entries.record, principal, action, subject=subject, reason=reason)
        for queue, before, after in changes:
            record(Target(namespace, queue), at, before=before, after=after)
        return
    shared = {
        "at": at,
        "actor": principal.label,
        "actor_type": principal.type,
        "actor_id": principal.id,
        "entrance": principal.entrance.value,
        "action": action.value,
        "namespace": namespace,
        "subject": subject,
        "reason": reason,
    }
    rows(ADD, {**shared, "changes": to_json(changes)})
    if action in entries.ANNOUNCED:
        _announce(AuditEntry(**shared, **changes[0]._asdict()), changes)
    kafka = Queue.objects.filter(namespace=namespace, gated_engines__contains=[Engine.KAFKA])
    with_partitions = set(kafka.values_list("name", flat=True))

    def log() -> None:
        for change in changes:
            target = Target(namespace, change.queue) if change.queue in with_partitions else None
            entries.log(AuditEntry(**shared, **change._asdict()), target)

    transaction.on_commit(log)


def in_brief(queues: Sequence[str]) -> str:
    """`12 queues (a, b, c and 9 more)`."""
    return f"{len(queues):,} queues ({some_of(list(map(names.visible, queues)))})"


def add_message(
    event: str, namespace: str, queues: Sequence[str], text: str, **fields: Any
) -> None:
    """Its `queue` is null, so under the usual event it would read as the whole namespace."""
    listed = {"queues": queues[:MOST_IN_A_MESSAGE], "queue_count": len(queues)}
    outbox.add(f"{event}_queues", Target(namespace), text, **listed, **fields)


def _announce(first: AuditEntry, changes: Sequence[Change]) -> None:
    queues = [change.queue for change in changes]
    if len({(change.before or {}).get("paused_by") for change in changes}) > 1:
        first.before = {"paused_by": "several people", "paused_by_type": None}
    said, rest = replace(sentence(first), target=in_brief(queues)), ""
    if first.action in outbox.LIFTS:
        rest = still_held(holds.read([first.namespace], queues, at=first.at)[1])
    if (rest or first.action in outbox.SETS) and (
        gated := gates.engines_among(first.namespace, queues)
    ):
        rest += f" {in_words(gated)} workers stop only once their gates confirm."
        if first.action == Action.PAUSE:
            said = replace(said, verb="set a pause on")
    add_message(
        first.action,
        first.namespace,
        queues,
        f"{said}.{rest}",
        at=entries.timestamp(first.at),
        actor=first.actor,
        actor_type=first.actor_type,
        key=first.subject or None,
        reason=first.reason,
        before=None,
        after=None,
    )
