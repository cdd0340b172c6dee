"""Whether the webhook has lately been given up, since nobody would notice it fall silent."""

import json
from datetime import datetime, timedelta
from typing import NamedTuple

from queues.access import SYSTEM, Permission, Principal
from queues.audit import Action
from queues.audit.sentences import webhook_answer
from queues.db.queries import rows
from queues.models import AuditEntry

SHOWN_FOR = timedelta(days=1)
# The actor is there for its index. The ORM would take longer to write this than it takes to run.
LAST_GIVEN_UP = """
    SELECT count(*) OVER (), at, coalesce(after, '{}')::text FROM deck_audit_entry
    WHERE actor = %s AND action = %s AND namespace = %s AND at > %s
    ORDER BY at DESC LIMIT 1
"""


class GivenUp(NamedTuple):
    messages: int
    last_at: datetime
    last_answer: str


def given_up(principal: Principal, namespace: str, at: datetime) -> GivenUp | None:
    principal.require(Permission.VIEW, namespace)
    asked = [SYSTEM.label, Action.GIVE_UP_WEBHOOK.value, namespace, at - SHOWN_FOR]
    if not (found := rows(LAST_GIVEN_UP, asked)):
        return None
    [(messages, last_at, after)] = found
    return GivenUp(messages, last_at, webhook_answer(AuditEntry(after=json.loads(after))))
