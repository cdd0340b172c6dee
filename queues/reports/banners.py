"""The pauses that every page announces."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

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
    all: list[Banner] = field(default_factory=list)  # Widest first, then oldest first.
    elsewhere: list[tuple[str, int]] = field(default_factory=list)  # Other namespaces' pauses.
    near: list[Hold] = field(default_factory=list)  # Windows about to open, soonest first.

    @property
    def unfolded(self) -> list[Banner]:
        if len(self.all) <= MOST_UNFOLDED:
            return self.all
        return [banner for banner in self.all[:MOST_UNFOLDED] if banner.hold.on_namespace]

    @property
    def folded(self) -> list[Banner]:
        return self.all[len(self.unfolded) :]

    @property
    def listed(self) -> list[Banner]:
        return self.folded[:MOST_LISTED]

    @property
    def open_ended(self) -> list[Hold]:
        found = [banner.hold for banner in self.folded if banner.hold.deadline is None]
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
    """`overview` is asked for the paused queues, if any. None stands for all of them."""
    principal.require(Permission.VIEW, namespace)
    pauses = [hold for hold in read.live if hold.kind != "inactive"]
    here = [hold for hold in pauses if hold.namespace == namespace]
    elsewhere = Counter(
        hold.namespace for hold in [*pauses, *read.narrow] if hold.namespace != namespace
    )
    near = _near([hold for hold in read.coming if hold.namespace == namespace], read.at)

    named = [hold.queue for hold in here if hold.queue is not None]
    queues = overview(named if len(named) == len(here) else None).queues if here else []
    by_name = {queue.name: queue for queue in queues}
    shown = [
        Banner(
            hold,
            [by_name[name] for name in hold.covered(by_name)],
            is_own_timed(principal, hold),
        )
        for hold in sorted(here, key=lambda hold: hold.queue is not None)
    ]
    shown += (
        Banner(hold, [], is_own_timed(principal, hold), narrow()[hold.target])
        for hold in read.narrow
        if hold.namespace == namespace
    )
    return Banners(read.at, shown, sorted(elsewhere.items()), near)


def _near(coming: list[Hold], at: datetime) -> list[Hold]:
    windows = Window.objects.in_bulk([hold.window_id for hold in coming])

    def is_near(hold: Hold) -> bool:
        window = windows.get(hold.window_id)
        interval = window and Schedule.of(window).interval_before(hold.since)
        return not interval or hold.since - at <= NEAR_SHARE * interval

    return list(filter(is_near, coming))
