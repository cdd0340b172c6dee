"""The pauses that every page announces."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from queues.access import Permission, Principal
from queues.db.targets import Target
from queues.dispatch.holds import Hold
from queues.models import Engine, Window
from queues.reports import progress
from queues.reports.holds import Holds
from queues.reports.narrow import NarrowState
from queues.reports.queue_state import QueueState
from queues.reports.queues import Overview
from queues.schedules.schedule import Schedule

# Of the time between two openings. A banner that is always there is never read.
NEAR_SHARE = 0.25
MOST_UNFOLDED = 2
MOST_LISTED = 50


@dataclass(frozen=True)
class Banner:
    hold: Hold
    queues: list[QueueState]  # Those that it holds.
    own: bool  # The viewer's own timed pause, which they may end or move with one click.
    narrow: NarrowState | None = None  # Its task or group.

    @property
    def stopped(self) -> bool:
        return all(queue.stopped for queue in self.queues) if self.queues else self.hold.settled

    @property
    def progress(self) -> str:
        if self.narrow:
            return self.narrow.progress or ""
        return progress.sentences(self.queues, self.stopped)

    @property
    def kafka(self) -> bool:
        return any(Engine.KAFKA in queue.engines for queue in self.queues)


@dataclass(frozen=True)
class Banners:
    at: datetime
    unfolded: list[Banner]  # Widest first, then oldest first.
    folded: list[Hold]  # The rest.
    listed: list[Banner]  # Of the first of those.
    elsewhere: list[tuple[str, int]]  # Other namespaces' pauses.
    near: list[Hold]  # Windows about to open, soonest first.

    @cached_property
    def open_ended(self) -> list[Hold]:
        found = [hold for hold in self.folded if hold.deadline is None]
        return sorted(found, key=lambda hold: hold.since)


def is_own_timed(principal: Principal, hold: Hold) -> bool:
    """A timed pause that they set, and that nobody else has moved."""
    return (
        hold.kind == "pause"
        and hold.deadline is not None
        and principal.is_actor(hold.actor)
        and principal.is_actor(hold.moved_by or hold.actor)
    )


def banners(
    principal: Principal,
    read: Holds,
    namespace: str,
    overview: Callable[[Collection[str] | None], Overview],
    narrow: Callable[[], Mapping[Target, NarrowState]],
) -> Banners:
    """`overview` is asked for the queues whose banners are drawn. None stands for all."""
    principal.require(Permission.VIEW, namespace)
    pauses = [hold for hold in read.live if hold.kind != "inactive"]
    here = [hold for hold in pauses if hold.namespace == namespace]
    elsewhere = Counter(
        hold.namespace for hold in [*pauses, *read.narrow] if hold.namespace != namespace
    )
    near = _near([hold for hold in read.coming if hold.namespace == namespace], read.at)

    here.sort(key=lambda hold: hold.queue is not None)
    here += (hold for hold in read.narrow if hold.namespace == namespace)
    unfolded = len(here)
    if unfolded > MOST_UNFOLDED:
        unfolded = sum(hold.on_namespace for hold in here[:MOST_UNFOLDED])
    drawn = here[: unfolded + MOST_LISTED]

    queues = []
    if wide := [hold for hold in drawn if not hold.is_narrow]:
        queues = overview(None if wide[0].on_namespace else [h.queue or "" for h in wide]).queues
    by_name = {queue.name: queue for queue in queues}
    shown = [
        Banner(
            hold,
            [by_name[name] for name in hold.covered(by_name)],
            is_own_timed(principal, hold),
            narrow()[hold.target] if hold.is_narrow else None,
        )
        for hold in drawn
    ]
    others = sorted(elsewhere.items())
    return Banners(read.at, shown[:unfolded], here[unfolded:], shown[unfolded:], others, near)


def _near(coming: list[Hold], at: datetime) -> list[Hold]:
    windows = Window.objects.in_bulk([hold.window_id for hold in coming])

    def is_near(hold: Hold) -> bool:
        window = windows.get(hold.window_id)
        interval = window and Schedule.of(window).interval_before(hold.since)
        return not interval or hold.since - at <= NEAR_SHARE * interval

    return list(filter(is_near, coming))
