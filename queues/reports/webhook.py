"""Whether the webhook has lately been given up, since nobody would notice it fall silent."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Window

from queues.access import SYSTEM, Permission, Principal
from queues.audit import Action
from queues.audit.sentences import webhook_answer
from queues.models import AuditEntry

SHOWN_FOR = timedelta(days=1)


class GivenUp(NamedTuple):
    messages: int
    last_at: datetime
    last_answer: str


def given_up(principal: Principal, namespace: str, at: datetime) -> GivenUp | None:
    principal.require(Permission.VIEW, namespace)
    entries = AuditEntry.objects.filter(
        actor=SYSTEM.label,  # For its index.
        action=Action.GIVE_UP_WEBHOOK,
        namespace=namespace,
        at__gt=at - SHOWN_FOR,
    )
    last = entries.annotate(messages=Window(Count("id"))).order_by("at").last()
    return GivenUp(last.messages, last.at, webhook_answer(last)) if last else None
