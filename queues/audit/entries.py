"""Records a change: audit row and webhook message in its transaction, log lines on commit."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from typing import Any

from django.db import Error, transaction

from queues.access import Principal
from queues.audit import outbox
from queues.db.queries import rows, to_json
from queues.db.targets import Target
from queues.dispatch import gates
from queues.dispatch.holds import Hold
from queues.models import AuditEntry

logger = logging.getLogger("queues.audit")

# Raw, because claims wait while a control runs, and the ORM would double its time.
ADD = """
    INSERT INTO deck_audit_entry (
        at, actor, actor_type, actor_id, entrance, action, namespace, queue, task, group_name,
        subject, before, after, reason
    ) VALUES (
        %(at)s, %(actor)s, %(actor_type)s, %(actor_id)s, %(entrance)s, %(action)s, %(namespace)s,
        %(queue)s, %(task)s, %(group)s, %(subject)s, %(before)s, %(after)s, %(reason)s
    )
"""


class Action(StrEnum):
    PAUSE = "pause"
    MOVE_DEADLINE = "move_deadline"
    RESUME = "resume"
    EXPIRE = "expire"
    SET_LIMITS = "set_limits"
    DEACTIVATE = "deactivate"
    ACTIVATE = "activate"
    START_TRIAL = "start_trial"
    END_TRIAL = "end_trial"
    REMOVE_QUEUE = "remove_queue"
    DRAIN_BUILD = "drain_build"
    RESUME_BUILD = "resume_build"
    FORGET_WORKER = "forget_worker"
    FORGET_ENGINE = "forget_engine"
    ADD_WINDOW = "add_window"
    REMOVE_WINDOW = "remove_window"
    RUN_SCHEDULE = "run_schedule"
    SWITCH_OFF_SCHEDULE = "switch_off_schedule"
    SWITCH_ON_SCHEDULE = "switch_on_schedule"
    CREATE_NAMESPACE = "create_namespace"
    UPDATE_NAMESPACE = "update_namespace"
    DELETE_NAMESPACE = "delete_namespace"
    ADD_USER = "add_user"
    GRANT = "grant"
    GRANT_GROUP = "grant_group"
    SET_PASSWORD = "set_password"
    DISABLE_PASSWORD = "disable_password"
    END_LOCKOUT = "end_lockout"
    CREATE_TOKEN = "create_token"
    REVOKE_TOKEN = "revoke_token"
    RETRY = "retry"
    EDIT = "edit"
    RUN_NOW = "run_now"
    CANCEL = "cancel"
    PURGE = "purge"
    START_REPAIR = "start_repair"
    STOP_REPAIR = "stop_repair"
    GIVE_UP_WEBHOOK = "give_up_webhook"


# Any other action is logged under its own name.
LOG_EVENTS: dict[str, list[str]] = {
    Action.PAUSE: ["consume_pause_started"],
    Action.MOVE_DEADLINE: ["consume_pause_started"],
    Action.RESUME: ["consume_pause_ended"],
    Action.EXPIRE: ["consume_pause_deadline_reached", "consume_pause_ended"],
}
TRIALS = (Action.START_TRIAL, Action.END_TRIAL)
ANNOUNCED = {*LOG_EVENTS, *TRIALS, Action.SET_LIMITS, Action.DEACTIVATE, Action.ACTIVATE}
# With no queue, each of these means the whole namespace. See `outbox.event_name`.
NARROWED = (*LOG_EVENTS, *TRIALS, Action.SET_LIMITS)
NARROW_ACTIONS = tuple(f"{kind}_{action}" for kind in ("task", "group") for action in NARROWED)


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
    left: list[Hold] | None = None,
) -> None:
    """`before` and `after` are logged too, so they must contain no secret and no payload.

    `left` is what still holds the target or a queue in it, if the caller has read that already.
    """
    entry = AuditEntry(
        at=at,
        actor=principal.label,
        actor_type=principal.type,
        actor_id=principal.id,
        entrance=principal.entrance.value,
        action=outbox.event_name(action, target) if target and action in NARROWED else action.value,
        namespace=target.namespace if target else "",
        queue=target.queue if target else None,
        task=target.task if target else None,
        group=target.group if target else None,
        subject=subject,
        before=before,
        after=after,
        reason=reason,
    )
    rows(ADD, {**vars(entry), "before": _json(before), "after": _json(after)})
    if action in ANNOUNCED:
        outbox.announce(entry, timestamp(at), left)
    transaction.on_commit(partial(log, entry, target))


def _json(state: dict[str, Any] | None) -> str | None:
    return None if state is None else to_json(state)


def log(entry: AuditEntry, target: Target | None) -> None:
    partitions = []
    if target and entry.action in LOG_EVENTS:
        with suppress(Error):  # The change is made, so it is logged whatever happens next.
            partitions = gates.partitions(target)
    fields = {
        **(entry.after or entry.before or {}),
        "namespace": entry.namespace,
        "queue": entry.queue,
        **({target.kind: target.name} if target and target.is_narrow else {}),
        "subject": entry.subject,
        "actor": entry.actor,
        "actor_type": entry.actor_type,
        "entrance": entry.entrance,
        "reason": entry.reason,
        **({"partitions": partitions} if partitions else {}),
    }
    for event in LOG_EVENTS.get(entry.action, [entry.action]):
        logger.info(event, extra={"fields": fields})
