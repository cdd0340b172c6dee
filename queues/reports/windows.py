"""The maintenance windows that are open or still to come."""

from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import OuterRef, QuerySet, Subquery

from queues.access import Permission, Principal
from queues.db.targets import Target
from queues.dispatch import holds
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
    at, live = holds.read([namespace])
    return _states(occurrences.windows_ahead(namespace, at), at, live)


def state_of(window: Window) -> WindowState:
    """For a window that a control has just returned."""
    return _states(Window.objects.filter(id=window.id), *holds.read([window.namespace]))[0]


def window(principal: Principal, namespace: str, window_id: int) -> WindowState:
    for state in windows(principal, namespace):
        if state.window.id == window_id:
            return state
    raise NotFound(f"There is no window {window_id} here. It may be over, or removed.")


def next_occurrence(principal: Principal, namespace: str, window_id: int) -> Occurrence | None:
    principal.require(Permission.VIEW, namespace)
    found = Window.objects.filter(namespace=namespace, id=window_id).first()
    return state_of(found).next if found else None


def _states(listed: QuerySet[Window], at: datetime, live: list[holds.Hold]) -> list[WindowState]:
    # Where two occurrences overlap, the later one says when the window closes.
    current = {h.window_id: _occurrence(h.since, h.deadline) for h in live if h.kind == "window"}
    coming = Pause.objects.filter(window=OuterRef("id"), resumed_at=None, paused_at__gt=at)
    first = coming.order_by("deadline")[:1]  # Served by deck_pause_of_window.
    found = listed.annotate(
        opens=Subquery(first.values("paused_at")), closes=Subquery(first.values("deadline"))
    )
    return [
        WindowState(one, current.get(one.id), one.opens and _occurrence(one.opens, one.closes))
        for one in found.order_by("id")
    ]


def _occurrence(opens: datetime, closes: datetime | None) -> Occurrence:
    assert closes
    return Occurrence(opens.astimezone(UTC), closes.astimezone(UTC))
