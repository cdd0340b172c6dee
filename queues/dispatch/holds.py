"""Reads `deck_holds`, the one answer to "what holds this queue?"."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from queues.access.principals import Actor
from queues.db.queries import rows_sharing_times, to_json
from queues.db.targets import Target

HOLDS = "SELECT * FROM deck_read_holds(%(at)s, %(ahead)s, %(namespaces)s, %(scopes)s, %(narrow)s)"
# A queue that was made inactive in SQL has no actor stored.
UNKNOWN: Actor = {"type": "unknown", "id": "", "label": "someone unknown"}


@dataclass(frozen=True)
class Hold:
    at: datetime = field(compare=False)  # The database's clock when this was read.
    namespace: str
    queue: str | None  # With no task or group either, it holds the whole namespace.
    version: str  # Names this hold with this deadline.
    pause_id: int | None  # None, like `key`, for the inactive flag.
    key: str | None
    reason: str
    since: datetime
    actor: Actor
    moved_by: Actor | None  # Who last moved or removed the deadline.
    moved_reason: str  # Theirs, if that was not `actor`.
    deadline: datetime | None
    duration_seconds: int | None
    window_id: int | None
    settled: bool  # No claim from before it can still commit.
    in_force_from: datetime
    task: str | None = None
    group: str | None = None

    @property
    def target(self) -> Target:
        return Target(self.namespace, self.queue, self.task, self.group)

    @property
    def is_narrow(self) -> bool:
        return self.task is not None or self.group is not None

    @property
    def on_namespace(self) -> bool:
        return self.queue is None and not self.is_narrow

    def is_on(self, target: Target) -> bool:
        """On exactly this target of its namespace."""
        return (self.queue, self.task, self.group) == (target.queue, target.task, target.group)

    @property
    def kind(self) -> Literal["pause", "window", "inactive"]:
        if self.pause_id is None:
            return "inactive"
        return "pause" if self.window_id is None else "window"

    @property
    def in_force(self) -> bool:
        """False only for a window that was read ahead of its opening."""
        return self.in_force_from <= self.at

    def covered(self, queues: Collection[str]) -> Collection[str]:
        """Those that it holds, among these queues of its namespace."""
        if self.on_namespace:
            return queues
        return [self.queue] if self.queue and self.queue in queues else []


def read(
    namespaces: Collection[str] | None,
    queues: Collection[str] | None = None,
    *,
    at: datetime | None = None,
    ahead: timedelta = timedelta(0),
    narrow: bool = False,
) -> tuple[datetime, list[Hold]]:
    """The database's time and the holds at it, oldest first. None means all.

    Holds on a whole namespace are always included. `ahead` adds windows that open that soon, and
    `narrow` the pauses of tasks and groups.
    """
    found = rows_sharing_times(
        HOLDS,
        {
            "at": at,
            "ahead": ahead,
            "namespaces": None if namespaces is None else list(namespaces),
            "scopes": None if queues is None else ["", *queues],
            "narrow": narrow,
        },
    )
    holds = []
    # Pauses that were set together share their actor, and there may be thousands.
    actors = {text: text and json.loads(text) for text in {t for row in found for t in row[8:10]}}
    for row in found:
        if row[1] is not None:
            values = list(row)
            values[8:10] = actors[row[8]] or UNKNOWN, actors[row[9]]
            holds.append(Hold(*values))
    return found[0][0], holds


def on(target: Target, at: datetime | None = None) -> list[Hold]:
    """Everything that holds all of the target."""
    queues = [] if target.queue is None else [target.queue]
    _, found = read([target.namespace], queues, at=at, narrow=target.is_narrow)
    return [hold for hold in found if hold.on_namespace or hold.is_on(target)]


def within(target: Target, at: datetime | None = None) -> list[Hold]:
    """The same, and for a namespace also what holds single queues, tasks and groups in it."""
    if target.is_namespace:
        return read([target.namespace], at=at, narrow=True)[1]
    return on(target, at)


def with_key(found: Iterable[Hold], target: Target | str | None, key: str) -> Hold | None:
    """The pause with this key on exactly this target: a name is a queue, None the namespace."""
    if not isinstance(target, Target):
        return next(
            (h for h in found if (h.queue, h.key, h.is_narrow) == (target, key, False)), None
        )
    return next((hold for hold in found if hold.is_on(target) and hold.key == key), None)


def fingerprint(found: Collection[Hold], limits: Mapping[str, object]) -> str:
    """Stands for a target's controls, so that a change made meanwhile can be noticed."""
    state = [sorted(hold.version for hold in found), sorted(limits.items())]
    return hashlib.sha256(to_json(state).encode()).hexdigest()[:32]
