"""Maintenance windows. Each occurrence is a pause under the window's own key."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from queues import audit, names
from queues.access import Permission, Principal
from queues.audit.pause_records import catch_up
from queues.controls import changes
from queues.db.targets import Target
from queues.dispatch import wakeups
from queues.errors import Conflict, Invalid, NotFound
from queues.models import Pause, Window
from queues.schedules import occurrences
from queues.schedules.schedule import Schedule
from queues.wording.parts import exact_time, target_name

MOST_WINDOWS = 200  # In one namespace.


@dataclass(frozen=True)
class Added:
    window: Window
    created: bool  # False where the same window was there already, and nothing changed.
    reopened_until: datetime | None = None  # It was there, but had been ended early.

    @property
    def message(self) -> str:
        name = target_name(self.window.queue)
        if not self.created:
            return f"Nothing changed: that window was already on {name}."
        if self.reopened_until:
            until = exact_time(self.reopened_until)
            return f"That window on {name} had been ended early. It is open again until {until}."
        return f"Added a window on {name}: {Schedule.of(self.window)}."


@dataclass(frozen=True)
class Removed:
    window: Window
    open_until: datetime | None  # An occurrence that is open runs on until then.

    @property
    def message(self) -> str:
        removed = f"Removed the window on {target_name(self.window.queue)}."
        if self.open_until:
            return f"{removed} It stays open until {exact_time(self.open_until)}."
        return f"{removed} It will not open again."


def check_ahead(schedule: Schedule, at: datetime) -> None:
    if next(schedule.unfinished_at(at), None) is None:
        raise Invalid("start", "That window is already over.")


def add_window(principal: Principal, target: Target, schedule: Schedule, reason: str = "") -> Added:
    """If the schedule says that it is open now, it holds the target once this returns."""
    reason = names.reason(reason)
    with changes.locked(principal, target) as at:
        check_ahead(schedule, at)
        current = occurrences.windows_ahead(target.namespace, at).filter(removed_at=None)
        fields = {"queue": target.queue, "reason": reason, **schedule.fields()}
        if same := current.filter(**fields).first():
            if (reopened := occurrences.reopen(same, at)) is None:
                return Added(same, created=False)
            _record_added(principal, target, same, at)
            return Added(same, created=True, reopened_until=reopened.closes)
        if current.count() >= MOST_WINDOWS:
            raise Conflict(f"A namespace has at most {MOST_WINDOWS} windows. Remove one first.")

        changes.keep_listed(target)
        window = Window.objects.create(
            namespace=target.namespace, created_at=at, created_by=principal.actor, **fields
        )
        occurrences.begin(window, at)
        _record_added(principal, target, window, at)
    return Added(window, created=True)


def remove_window(
    principal: Principal, namespace: str, window_id: int, reason: str = ""
) -> Removed:
    """It never opens again. Removing starts no work: an open occurrence runs to its end."""
    reason = names.reason(reason)
    window = _find(principal, namespace, window_id)
    target, key = Target(window.namespace, window.queue), occurrences.key_of(window_id)
    with changes.locked(principal, target) as at:
        if not Window.objects.filter(id=window_id, removed_at=None).update(removed_at=at):
            raise NotFound(f"Window {window_id} was removed already.")
        window.removed_at = at
        Pause.objects.filter(window=window, paused_at__gt=at).delete()
        ends = [one.deadline for one in catch_up(target, at) if one.key == key and one.deadline]
        action, before = audit.Action.REMOVE_WINDOW, _describe(window)
        audit.record(principal, action, target, at, subject=key, before=before, reason=reason)
        wakeups.wake(target)
    return Removed(window, max(ends, default=None))


def _record_added(principal: Principal, target: Target, window: Window, at: datetime) -> None:
    """And its opening, if it is open now."""
    action, key = audit.Action.ADD_WINDOW, occurrences.key_of(window.id)
    after = _describe(window)
    audit.record(principal, action, target, at, subject=key, after=after, reason=window.reason)
    catch_up(target, at)


def _find(principal: Principal, namespace: str, window_id: int) -> Window:
    namespace = names.namespace(namespace)
    principal.require(Permission.CONTROL, namespace)
    if window := Window.objects.filter(namespace=namespace, id=window_id).first():
        return window
    raise NotFound(f"There is no window {window_id} in this namespace.")


def _describe(window: Window) -> dict[str, Any]:
    return {
        "schedule": str(Schedule.of(window)),
        "cron": window.cron or None,
        "start": audit.timestamp(window.once_at),
        "time_zone": window.time_zone,
    }
