"""The audit log as sentences, newest first."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL

from queues.access import Entrance, Permission, Principal
from queues.access.principals import TOKEN
from queues.audit.entries import NARROW_ACTIONS, Action
from queues.audit.sentences import Sentence, sentence
from queues.db.targets import Target
from queues.models import AuditEntry
from queues.wording.actors import TOKEN_MARK

PAGE_SIZE = 50
# What a viewer may know: changes to the controls, whose present state they see anyway.
CONTROL_CHANGES = (
    Action.PAUSE,
    Action.MOVE_DEADLINE,
    Action.RESUME,
    Action.EXPIRE,
    Action.SET_LIMITS,
    Action.DEACTIVATE,
    Action.ACTIVATE,
    Action.START_TRIAL,
    Action.END_TRIAL,
    Action.DRAIN_BUILD,
    Action.RESUME_BUILD,
    Action.ADD_WINDOW,
    Action.REMOVE_WINDOW,
    *NARROW_ACTIONS,
)
ENTRANCES: dict[str, str] = {
    Entrance.PAGE: "on the page",
    Entrance.ADMIN: "in the admin",
    Entrance.API: "by API",
    Entrance.DECKCTL: "by deckctl",
    Entrance.COMMAND: "by command",
}
NAMESPACE_HOLDS = Q(queue=None, task=None, group=None, action__in=CONTROL_CHANGES)
# The last week's changes to the tasks and groups that a queue has jobs of, or has lately run.
# `OFFSET 0` keeps each a look-up by key, however many names the queue has.
OF_ITS_TASKS_AND_GROUPS = """
    SELECT e.id FROM deck_audit_entry e, (SELECT %s::text AS namespace, %s::text AS queue) its,
        deck_name_digest(coalesce(e.task, e.group_name), '') named
    WHERE e.namespace = its.namespace AND e.queue IS NULL AND e.at > now() - interval '7 days'
        AND coalesce(e.task, e.group_name) IS NOT NULL AND (EXISTS (
            SELECT FROM deck_task_total t
            WHERE (t.namespace, t.queue, t.digest, t.task)
                = (its.namespace, its.queue, named, e.task)
            OFFSET 0
        ) OR EXISTS (
            SELECT FROM deck_name_count n
            WHERE (n.namespace, n.queue, n.digest) = (its.namespace, its.queue, named)
                AND kind = CASE WHEN e.task IS NULL THEN 'group' ELSE 'task' END
                AND state IN ('scheduled', 'waiting', 'running')
            OFFSET 0
        ))
"""


@dataclass(frozen=True)
class Event:
    entry: AuditEntry
    sentence: Sentence

    @property
    def entrance_in_words(self) -> str:
        return ENTRANCES.get(self.entry.entrance, "")


@dataclass(frozen=True)
class Events:
    events: list[Event]
    older_than: int | None  # Pass it back for the next page. None on the last.


def recent_changes(principal: Principal, target: Target, most: int = 10) -> list[Event]:
    """The latest changes to one queue, task or group, and to the other holds that bear on it."""
    principal.require(Permission.VIEW, target.namespace)
    entries = AuditEntry.objects.all()
    if not principal.may(Permission.INSPECT, target.namespace):
        entries = entries.filter(action__in=CONTROL_CHANGES)
    return _newest(entries, target, _about(target), most)


def activity(
    principal: Principal,
    target: Target,
    *,
    actor: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
    older_than: int | None = None,
    size: int = PAGE_SIZE,
) -> Events:
    """A target with no queue means the whole namespace, and the changes to access."""
    principal.require(Permission.INSPECT, target.namespace)
    scopes = _about(target)
    if target.is_namespace and (access := access_changes(principal)):
        scopes.append(access)
    entries = AuditEntry.objects.all()
    if actor.endswith(TOKEN_MARK):
        entries = entries.filter(actor=actor.removesuffix(TOKEN_MARK), actor_type=TOKEN)
    elif actor:
        entries = entries.filter(actor=actor)
    if since:
        entries = entries.filter(at__gte=since)
    if until:
        entries = entries.filter(at__lt=until)
    if older_than is not None:
        known = AuditEntry.objects.filter(namespace__in=[target.namespace, ""], id=older_than)
        if (last := known.first()) is None:
            return Events([], None)
        entries = before(entries, last)
    events = _newest(entries, target, scopes, size + 1)
    return Events(events[:size], events[size - 1].entry.id if len(events) > size else None)


def access_changes(principal: Principal) -> Q | None:
    """The changes to users and tokens, which belong to no namespace, that they may read."""
    if principal.reaches(None):
        return Q(namespace="")
    if Permission.MANAGE not in principal.permissions:
        return None
    within_reach = Q()
    for action, state in (Action.CREATE_TOKEN, "after"), (Action.REVOKE_TOKEN, "before"):
        bound = Q((f"{state}__namespaces__contained_by", sorted(principal.namespaces)))
        within_reach |= Q(action=action) & bound & ~Q((f"{state}__namespaces", []))
    return Q(namespace="") & within_reach


def before(entries: QuerySet[AuditEntry], last: AuditEntry) -> QuerySet[AuditEntry]:
    """Those that follow `last` when the newest come first."""
    return entries.filter(at__lte=last.at).exclude(at=last.at, id__gte=last.id)


def _about(target: Target) -> list[Q]:
    here = Q(namespace=target.namespace)
    if target.is_namespace:
        return [here]
    if target.is_narrow:
        return [here & Q(queue=None, task=target.task, group=target.group), here & NAMESPACE_HOLDS]
    narrow = Q(id__in=RawSQL(OF_ITS_TASKS_AND_GROUPS, [target.namespace, target.queue]))
    return [here & Q(queue=target.queue), here & NAMESPACE_HOLDS, narrow]


def _newest(
    entries: QuerySet[AuditEntry], target: Target, scopes: list[Q], most: int
) -> list[Event]:
    # An OR would read and sort every match. Each part of a union walks its index and stops.
    # The planner takes `queue IS NULL` for an index's order only if the queue is sorted on too.
    order = ["-at", "-id"] if target.is_namespace else ["-queue", "-at", "-id"]
    first, *others = (entries.filter(scope).order_by(*order)[:most] for scope in scopes)
    found = first.union(*others, all=True).order_by("-at", "-id")[:most] if others else first
    return [Event(entry, sentence(entry)) for entry in found]
