"""Stores a window's occurrences far ahead as pauses, so they need no process to open or close."""

from datetime import UTC, datetime, timedelta
from itertools import islice

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from queues import names
from queues.db.queries import now
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.dispatch import wakeups
from queues.models import Pause, Window
from queues.schedules.schedule import Occurrence, Schedule

HORIZON = timedelta(days=366)
FIRST_BATCH = 10  # Claims on the target wait while it is stored.
BATCH = 400
# In `stored_until`: the schedule has no more occurrences.
EXHAUSTED = datetime(9000, 1, 1, tzinfo=UTC)


def key_of(window_id: int) -> str:
    return f"{names.WINDOW_KEY_PREFIX}{window_id}"


def windows_ahead(namespace: str, at: datetime) -> QuerySet[Window]:
    """Those that are open or will open. One that was removed while open is among them."""
    unfinished = Pause.objects.filter(window=OuterRef("id"), resumed_at=None, deadline__gt=at)
    return Window.objects.filter(Exists(unfinished), namespace=namespace)


def begin(window: Window, at: datetime) -> None:
    """Store a new window's first occurrences under the caller's lock, and more once it is free."""
    _store(window, at, FIRST_BATCH)
    # If that fails the window stands, and the sweep extends it.
    transaction.on_commit(lambda: extend_one(window.id), robust=True)


def _store(window: Window, at: datetime, most: int) -> None:
    """Store the next batch. If any of it may be open now, the caller holds the target's lock.

    `stored_until` only moves on, so an occurrence that was ended early is never stored again.
    """
    at = at.astimezone(UTC)
    schedule = Schedule.of(window)
    last = window.stored_until and window.stored_until.astimezone(UTC)
    if last and last > at:
        coming = schedule.opening_after(last)
    else:
        coming = (one for one in schedule.unfinished_at(at) if not last or one.opens > last)

    batch = []
    for occurrence in islice(coming, most):
        batch.append(occurrence)
        if occurrence.opens > at + HORIZON:
            break
    window.stored_until = batch[-1].opens if batch and window.cron else EXHAUSTED
    window.save(update_fields=["stored_until"])
    _add_pauses(window, batch, at)


def reopen(window: Window, at: datetime) -> Occurrence | None:
    """Store the present occurrence again, if it was ended early. The caller has the lock."""
    at = at.astimezone(UTC)
    present = next(Schedule.of(window).unfinished_at(at), None)
    live = Pause.objects.filter(window=window, resumed_at=None, paused_at__lte=at, deadline__gt=at)
    if present is None or present.opens > at or live.exists():
        return None
    _add_pauses(window, [present], at)
    return present


def _add_pauses(window: Window, batch: list[Occurrence], at: datetime) -> None:
    Pause.objects.bulk_create(
        Pause(
            namespace=window.namespace,
            queue=window.queue,
            key=key_of(window.id),
            reason=window.reason,
            # Never earlier than now: jobs may have started since its nominal opening.
            paused_at=(opens := max(occurrence.opens, at)),
            paused_by=window.created_by,
            deadline=occurrence.closes,
            duration_seconds=max(1, round((occurrence.closes - opens).total_seconds())),
            window=window,
            settled=False,
        )
        for occurrence in batch
    )
    wakeups.wake(Target(window.namespace, window.queue))


def extend_one(window_id: int | None = None) -> bool:
    """Extend that window, or the one that would run out first. Returns whether there was one."""
    at = now()
    short = Window.objects.filter(removed_at=None, stored_until__lt=at + HORIZON)
    if window_id is not None:
        short = short.filter(id=window_id)
    if (found := short.order_by("stored_until").first()) is None:
        return False
    with short_transaction():
        if found.stored_until and found.stored_until < at + timedelta(minutes=1):
            at = Target(found.namespace, found.queue).lock()
        # It may have been removed or extended meanwhile.
        if window := short.filter(id=found.id).select_for_update().first():
            _store(window, at, BATCH)
    return True
