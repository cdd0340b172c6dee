"""Records a change: audit row and webhook message in its transaction, log lines on commit."""

import logging
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from typing import Any

from django.db import transaction

from queues.access import Principal
from queues.dispatch import gates, outbox
from queues.dispatch.targets import Target
from queues.models import AuditEntry

logger = logging.getLogger("queues.audit")


class Action(StrEnum):
    PAUSE = "pause"
    MOVE_DEADLINE = "move_deadline"
    RESUME = "resume"
    EXPIRE = "expire"
    SET_LIMITS = "set_limits"
    DEACTIVATE = "deactivate"
    ACTIVATE = "activate"
    DRAIN_BUILD = "drain_build"
    RESUME_BUILD = "resume_build"
    FORGET_WORKER = "forget_worker"
    FORGET_ENGINE = "forget_engine"
    ADD_WINDOW = "add_window"
    REMOVE_WINDOW = "remove_window"
    CREATE_NAMESPACE = "create_namespace"
    UPDATE_NAMESPACE = "update_namespace"
    DELETE_NAMESPACE = "delete_namespace"
    GRANT = "grant"
    SET_PASSWORD = "set_password"
    CREATE_TOKEN = "create_token"
    REVOKE_TOKEN = "revoke_token"
    RETRY = "retry"
    EDIT = "edit"
    RUN_NOW = "run_now"
    CANCEL = "cancel"
    PURGE = "purge"
    START_REPAIR = "start_repair"
    STOP_REPAIR = "stop_repair"


# Any other action is logged under its own name.
LOG_EVENTS = {
    Action.PAUSE: ["consume_pause_started"],
    Action.MOVE_DEADLINE: ["consume_pause_started"],
    Action.RESUME: ["consume_pause_ended"],
    Action.EXPIRE: ["consume_pause_deadline_reached", "consume_pause_ended"],
}
ANNOUNCED = {*LOG_EVENTS, Action.SET_LIMITS, Action.DEACTIVATE, Action.ACTIVATE}


def timestamp(moment: datetime | None) -> str | None:
    """UTC with six fractional digits: the one form of time in stored and served JSON."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ") if moment else None


def record(
    principal: Principal,
    action: Action,
    target: Target | None,
    at: datetime,
    *,
    subject: str = "",
    before: dict[str, Any] | None = None,
    after: dict[str, Any] | None = None,
    reason: str = "",
) -> AuditEntry:
    """`before` and `after` are logged too, so they must hold no secret and no payload."""
    entry = AuditEntry.objects.create(
        at=at,
        actor=principal.label,
        actor_type=principal.type,
        actor_id=principal.id,
        entrance=principal.entrance,
        action=action,
        namespace=target.namespace if target else "",
        queue=target.queue if target else None,
        subject=subject,
        before=before,
        after=after,
        reason=reason,
    )
    if action in ANNOUNCED:
        outbox.announce(entry, timestamp(at))
    partitions = gates.partitions(target) if target and action in LOG_EVENTS else []
    transaction.on_commit(partial(_log, entry, partitions))
    return entry


def _log(entry: AuditEntry, partitions: list[str]) -> None:
    fields = {
        **(entry.after or entry.before or {}),
        "namespace": entry.namespace,
        "queue": entry.queue,
        "subject": entry.subject,
        "actor": entry.actor,
        "entrance": entry.entrance,
        "reason": entry.reason,
        **({"partitions": partitions} if partitions else {}),
    }
    for event in LOG_EVENTS.get(Action(entry.action), [entry.action]):
        logger.info(event, extra={"fields": fields})
