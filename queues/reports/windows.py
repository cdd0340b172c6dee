"""The maintenance windows that are open or still to come."""

from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import OuterRef, QuerySet, Subquery

from queues.access import Permission, Principal
from queues.db.queries import now
from queues.db.targets import Target
from queues.errors import NamespaceNotFound, NotFound
from queues.models import Namespace, Pause, Window
from queues.schedules import occurrences
from queues.schedules.schedule import Occurrence, Schedule


@dataclass(frozen=True)
class WindowState:
    window: Window
    current: Occurrence | None
    next: Occurrence | None

    @property
    def schedule(self) -> Schedule:
        return Schedule.of(self.window)

    @property
    def target(self) -> Target:
        return Target(self.window.namespace, self.window.queue)

    @property
    def key(self) -> str:
        return occurrences.key_of(self.window.id)


def windows(principal: Principal, namespace: str) -> list[WindowState]:
    """Oldest first, with the times that are stored, since those are what the claim obeys."""
    namespace = Target(namespace).namespace
    principal.require(Permission.VIEW, namespace)
    if not Namespace.objects.filter(name=namespace).exists():
        raise NamespaceNotFound(namespace)
    at = now()
    return _states(occurrences.windows_ahead(namespace, at), at)


def state_of(window: Window) -> WindowState:
    """For a window that a control has just returned."""
    return _states(Window.objects.filter(id=window.id), now())[0]


def window(principal: Principal, namespace: str, window_id: int) -> WindowState:
    for state in windows(principal, namespace):
        if state.window.id == window_id:
            return state
    raise NotFound(f"There is no window {window_id} here. It may be over, or removed.")


def _states(listed: QuerySet[Window], at: datetime) -> list[WindowState]:
    unfinished = Pause.objects.filter(window=OuterRef("id"), resumed_at=None, deadline__gt=at)
    first = unfinished.order_by("deadline").values("id")
    found = list(
        listed.annotate(first=Subquery(first[:1]), second=Subquery(first[1:2])).order_by("id")
    )
    pauses = Pause.objects.in_bulk([id_ for row in found for id_ in (row.first, row.second) if id_])
    states = []
    for window in found:
        own = [pauses[id_] for id_ in (window.first, window.second) if id_ in pauses]
        current = [_occurrence(pause) for pause in own if pause.paused_at <= at]
        coming = [_occurrence(pause) for pause in own if pause.paused_at > at]
        states.append(WindowState(window, next(reversed(current), None), next(iter(coming), None)))
    return states


def _occurrence(pause: Pause) -> Occurrence:
    assert pause.deadline
    return Occurrence(pause.paused_at.astimezone(UTC), pause.deadline.astimezone(UTC))
