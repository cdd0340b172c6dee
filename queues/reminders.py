"""An open-ended pause is easy to forget, so the webhook mentions it again."""

from dataclasses import replace
from datetime import timedelta

from django.db.models import Q
from django.db.models.expressions import RawSQL

from queues import conf
from queues.access import SYSTEM, Permission
from queues.audit import entries, outbox
from queues.audit.pause_records import describe
from queues.db.queries import now
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.dispatch import holds
from queues.models import Pause
from queues.reports.queues import overview_of
from queues.wording.holds import sentence

AGAIN_AFTER = timedelta(days=1)
BATCH = 20
READER = replace(SYSTEM, permissions=frozenset({Permission.VIEW}))

OPEN_ENDED = "SELECT pause_id FROM deck_holds(%s) WHERE deadline IS NULL AND since <= %s"


def remind() -> None:
    at = now()
    due = Pause.objects.filter(
        Q(reminded_at=None) | Q(reminded_at__lte=at - AGAIN_AFTER),
        id__in=RawSQL(OPEN_ENDED, [at, at - timedelta(seconds=conf.remind_after())]),
        resumed_at=None,  # Only a condition on the row itself is checked again once it is locked.
    )
    if not due.exists():
        return
    with short_transaction():
        # The row lock picks one process, and puts the reminder before a resume or not at all.
        for pause in due.select_for_update(skip_locked=True).order_by("id")[:BATCH]:
            pause.reminded_at = at
            pause.save(update_fields=["reminded_at"])
            target = Target(pause.namespace, pause.queue, pause.task, pause.group)
            [hold] = [hold for hold in holds.on(target, at) if hold.pause_id == pause.pk]
            stopped, progress = _progress(target)
            outbox.add(
                outbox.event_name("reminder", target),
                target,
                f"Reminder: {sentence(hold, stopped)}.{progress}",
                at=entries.timestamp(at),
                actor=hold.actor["label"],
                actor_type=hold.actor["type"],
                key=pause.key,
                reason=pause.reason,
                before=None,
                after=describe(pause),
            )


def _progress(target: Target) -> tuple[bool, str]:
    """Whether work has stopped, and if not, why."""
    if target.is_narrow:  # It waits for no gate.
        return True, ""
    whole = overview_of(READER, target)
    state = whole.queues[0] if target.queue else whole
    return state.stopped, f" {state.progress}" if state.progress and not state.stopped else ""
