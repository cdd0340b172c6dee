"""Reads `deck_holds`, the one answer to "what holds this queue?"."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from queues.access.principals import Actor
from queues.db.queries import rows, to_json
from queues.db.targets import Target

HOLDS = "SELECT * FROM deck_read_holds(%(at)s, %(ahead)s, %(namespaces)s, %(scopes)s)"


@dataclass(frozen=True)
class Hold:
    namespace: str
    queue: str | None  # None holds the whole namespace.
    version: str  # Names this hold with this deadline.
    pause_id: int | None  # None, like `key`, for the inactive flag.
    key: str | None
    reason: str
    since: datetime
    actor: Actor
    moved_by: Actor | None  # Who last moved the deadline.
    deadline: datetime | None
    duration_seconds: int | None
    window_id: int | None
    settled: bool  # No claim from before it can still commit.

    @property
    def kind(self) -> Literal["pause", "window", "inactive"]:
        if self.pause_id is None:
            return "inactive"
        return "pause" if self.window_id is None else "window"

    def covers(self, target: Target) -> bool:
        return self.namespace == target.namespace and self.queue in (None, target.queue)


def read(
    namespaces: Collection[str] | None,
    queues: Collection[str] | None = None,
    *,
    at: datetime | None = None,
    ahead: timedelta = timedelta(0),
) -> tuple[datetime, list[Hold]]:
    """The database's time and the holds at it, oldest first. None means all.

    Holds on a whole namespace are always included. `ahead` adds windows that open that soon.
    """
    found = rows(
        HOLDS,
        {
            "at": at,
            "ahead": ahead,
            "namespaces": None if namespaces is None else list(namespaces),
            "scopes": None if queues is None else ["", *queues],
        },
    )
    holds = []
    for row in found:
        if row[1] is not None:
            values = list(row[1:])
            values[7:9] = (actor and json.loads(actor) for actor in values[7:9])
            holds.append(Hold(*values))
    return found[0][0], holds


def on(target: Target, at: datetime | None = None) -> list[Hold]:
    """Everything that holds all of the target."""
    return read([target.namespace], [] if target.queue is None else [target.queue], at=at)[1]


def fingerprint(found: Collection[Hold], limits: Mapping[str, object]) -> str:
    """Stands for a target's controls, so that a change made meanwhile can be noticed."""
    state = [sorted(hold.version for hold in found), limits]
    return hashlib.sha256(to_json(state).encode()).hexdigest()[:32]
