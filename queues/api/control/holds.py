"""How answers describe what holds a queue."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from queues import names
from queues.dispatch import holds
from queues.reports.last_pauses import EndedPause
from queues.wording.holds import sentence


class Actor(TypedDict):
    type: str
    id: str
    label: str


class ActivityDispatch(TypedDict):
    state: Literal["paused", "active"]
    paused: bool
    reason: str | None
    paused_at: datetime | None
    paused_by: Actor | None
    resumed_at: datetime | None
    resumed_by: Actor | None


class Hold(TypedDict):
    kind: Literal["pause", "window", "inactive"]
    scope: Literal["queue", "namespace", "task", "group"]  # The last two only on their own routes.
    key: str | None
    reason: str | None
    since: datetime
    by: Actor
    deadline: datetime | None
    duration_seconds: int | None
    sentence: str


def listed(found: Sequence[holds.Hold], stopped: bool) -> list[Hold]:
    return [
        {
            "kind": hold.kind,
            "scope": hold.target.kind,
            "key": hold.key,
            "reason": hold.reason or None,
            "since": hold.since,
            "by": hold.actor,
            "deadline": hold.deadline,
            "duration_seconds": hold.duration_seconds,
            "sentence": sentence(hold, stopped),
        }
        for hold in found
    ]


def pauses_among(found: Sequence[holds.Hold]) -> list[holds.Hold]:
    return [hold for hold in found if hold.kind != "inactive"]


def activity_dispatch(
    queue: str | None, found: Sequence[holds.Hold], last: EndedPause | None
) -> ActivityDispatch:
    """The target's own default-key pause; else any other live pause; else the last to end."""
    pauses = pauses_among(found)
    if live := holds.with_key(pauses, queue, names.DEFAULT_KEY) or next(iter(pauses), None):
        return {
            "state": "paused",
            "paused": True,
            "reason": live.reason or None,
            "paused_at": live.since,
            "paused_by": live.actor,
            "resumed_at": None,
            "resumed_by": None,
        }
    return {
        "state": "active",
        "paused": False,
        "reason": (last.reason or None) if last else None,
        "paused_at": last.paused_at if last else None,
        "paused_by": last.paused_by if last else None,
        "resumed_at": last.resumed_at if last else None,
        "resumed_by": last.resumed_by if last else None,
    }
