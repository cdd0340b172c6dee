"""An open-ended pause is easy to forget, so the webhook mentions it again."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Count, Q, QuerySet
from django.db.models.expressions import RawSQL

from queues import conf
from queues.access import SYSTEM, Permission
from queues.audit import entries, outbox, several
from queues.audit.pause_records import describe
from queues.db.queries import now, rows, to_array
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.dispatch import holds
from queues.models import Pause
from queues.reports import progress
from queues.reports.holds import Holds
from queues.reports.queues import overview_of, overview_under
from queues.wording.holds import sentence, terms

AGAIN_AFTER = timedelta(days=1)
BATCH = 20
READER = replace(SYSTEM, permissions=frozenset({Permission.VIEW}))

OPEN_ENDED = "SELECT pause_id FROM deck_holds(%s) WHERE deadline IS NULL AND since <= %s"
TAKE_TURN = "SELECT pg_try_advisory_xact_lock(hashtextextended('deck reminders', 0))"
REMINDED = "UPDATE dw_task_queue_pauses SET reminded_at = %s WHERE id = ANY (%s::bigint[])"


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
        # One process at a time, or two would each take a part of the pauses that were set together.
        if not rows(TAKE_TURN)[0][0]:
            return
        together = due.exclude(queue=None).values("namespace", "key", "paused_at")
        for shared in together.alias(size=Count("id")).filter(
            size__gt=several.MOST_ANNOUNCED_SINGLY
        ):
            _remind_of_many(due.exclude(queue=None).filter(**shared), at)
        # The row lock puts the reminder before a resume or not at all.
        for pause in due.select_for_update(skip_locked=True).order_by("id")[:BATCH]:
            pause.reminded_at = at
            pause.save(update_fields=["reminded_at"])
            target = Target(pause.namespace, pause.queue, pause.task, pause.group)
            [hold] = [hold for hold in holds.on(target, at) if hold.pause_id == pause.pk]
            stopped, why_not = _progress(target)
            outbox.add(
                outbox.event_name("reminder", target),
                target,
                f"Reminder: {sentence(hold, stopped)}.{why_not}",
                at=entries.timestamp(at),
                actor=hold.actor["label"],
                actor_type=hold.actor["type"],
                key=pause.key,
                reason=pause.reason,
                before=None,
                after=describe(pause),
            )


def _remind_of_many(due: QuerySet[Pause], at: datetime) -> None:
    locked = due.select_for_update(skip_locked=True).order_by("queue")
    if not (found := list(locked.values_list("id", "namespace", "queue"))):
        return
    (first, namespace, _), queues = found[0], [queue or "" for _, _, queue in found]
    rows(REMINDED, [at, to_array([pause_id for pause_id, _, _ in found])])
    live = holds.read([namespace], queues, at=at)[1]
    [hold] = [hold for hold in live if hold.pause_id == first]
    states = overview_under(READER, Holds(at, live, []), namespace, queues).queues
    stopped = all(state.stopped for state in states)
    why_not = "" if stopped else f" {progress.sentences(states, stopped)}"
    heading = f"{several.in_brief(queues)} {'paused' if stopped else 'pausing'}"
    several.add_message(
        "reminder",
        namespace,
        queues,
        f"Reminder: {heading} {''.join(terms(hold))}.{why_not}",
        at=entries.timestamp(at),
        actor=hold.actor["label"],
        actor_type=hold.actor["type"],
        key=hold.key,
        reason=hold.reason,
        before=None,
        after=None,
    )


def _progress(target: Target) -> tuple[bool, str]:
    """Whether work has stopped, and if not, why."""
    if target.is_narrow:  # It waits for no gate.
        return True, ""
    whole = overview_of(READER, target)
    state = whole.queues[0] if target.queue else whole
    return state.stopped, f" {state.progress}" if state.progress and not state.stopped else ""
