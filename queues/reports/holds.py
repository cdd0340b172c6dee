"""One reading of the holds, so that a page's banners and its queues can never disagree."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from queues.access import Permission, Principal
from queues.dispatch import holds
from queues.dispatch.holds import Hold

AHEAD = timedelta(hours=1)


class Holds(NamedTuple):
    at: datetime  # The database's clock.
    live: list[Hold]  # Oldest first.
    coming: list[Hold]  # Windows that open within `AHEAD`, soonest first.
    narrow: Sequence[Hold] = ()  # On tasks and groups, oldest first. They hold no queue.


def holds_in(principal: Principal, namespaces: Iterable[str]) -> Holds:
    visible = [name for name in namespaces if principal.may(Permission.VIEW, name)]
    at, found = holds.read(visible, ahead=AHEAD, narrow=True)
    read = Holds(at, [], [], [hold for hold in found if hold.is_narrow])
    for hold in found:
        if not hold.is_narrow:
            (read.live if hold.in_force else read.coming).append(hold)
    return read
