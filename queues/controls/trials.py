"""Putting a target on trial, and ending that. A trial is a limit, and never lifts a pause."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, QuerySet

from queues import audit, names
from queues.access import Principal
from queues.controls import changes
from queues.controls.engines import engines_of
from queues.db.queries import rows
from queues.db.targets import Target, create_rows
from queues.dispatch import shares, wakeups
from queues.errors import Invalid
from queues.limits import BREAKER, MAX_WORKERS, enforced_on
from queues.models import Queue, Trial, Trip
from queues.wording.parts import counted, target_name
from queues.wording.trials import RULES

# Deck may not know what waits on a gated queue, so that always counts as having work.
WITH_WORK = """
    SELECT queue FROM deck_counts() WHERE namespace = %(namespace)s AND state = 'waiting'
    GROUP BY 1 HAVING sum(total) > 0
    UNION
    SELECT name FROM "Queues" WHERE namespace = %(namespace)s AND gated_engines ?| %(engines)s
    ORDER BY 1
"""


@dataclass(frozen=True)
class Result:
    changed: bool
    message: str


def end_trial(principal: Principal, target: Target, *, reason: str = "") -> Result:
    """The target goes back to its usual limits. Its pauses stay."""
    reason, name = names.reason(reason), target_name(target)
    with changes.locked(principal, target) as at:
        if not end(principal, target, at, reason=reason):
            return Result(False, f"Nothing changed: {name} is not on trial.")
        return Result(True, f"Ended the trial of {name}.")


def is_possible(target: Target) -> bool:
    return not target.queue or MAX_WORKERS in enforced_on(engines_of(target))


def check(target: Target) -> None:
    if not is_possible(target):
        raise Invalid("trial", "Kafka cannot run one job at a time. Set a rate limit instead.")


def choose(principal: Principal, target: Target, at: datetime, wanted: bool | None) -> str:
    """What a resume does about a trial, in words. None leaves one as it is. Under the lock."""
    name = target_name(target)
    if target.is_namespace:
        if not wanted:
            return ""
        return choose_for_queues(principal, target, at, _with_work(target.namespace), wanted)
    if wanted is False:
        return f"Ended the trial of {name}." if end(principal, target, at) else ""
    if not stored(target).exists():
        if not wanted:
            return ""
        begin(target, at, _cool_down(target))
        audit.record(principal, audit.Action.START_TRIAL, target, at)
    return f"It is on trial: {RULES}."


def choose_for_queues(
    principal: Principal, whole: Target, at: datetime, queues: list[str], wanted: bool | None
) -> str:
    """The same under the namespace's lock, in a few statements however many queues begin one.

    Each has a trial of its own, so that an idle or failing queue keeps no other back.
    """
    if wanted is None:
        return ""
    listed = Queue.objects.filter(namespace=whole.namespace, name__in=queues)
    if not wanted:
        ended = list(listed.filter(on_trial=True).values_list("name", flat=True))
        for name in ended:
            end(principal, Target(whole.namespace, name), at)
        return f"Ended the trial of {counted(len(ended), 'queue')}." if ended else ""

    create_rows(whole.namespace, queues)
    able = [
        queue
        for queue in listed.order_by("name")
        if not queue.gated_engines or is_possible(Target(whole.namespace, queue.name))
    ]
    if new := [queue for queue in able if not queue.on_trial]:
        Trial.objects.bulk_create(
            Trial(
                namespace=whole.namespace,
                queue=queue.name,
                since=at,
                pause_seconds=queue.breaker_cool_down_seconds or BREAKER.usual_cool_down,
            )
            for queue in new
        )
        after = {"queues": [queue.name for queue in new]}
        _mark_queues(whole.namespace, after["queues"], on_trial=True)
        for queue in new:
            if queue.gated_engines:
                shares.count_running(Target(whole.namespace, queue.name))
        audit.record(principal, audit.Action.START_TRIAL, whole, at, after=after)
    if not able:
        return "No queue was put on trial."
    verb = "is" if len(able) == 1 else "are each"
    return f"{counted(len(able), 'queue')} {verb} on trial: {RULES}."


def _with_work(namespace: str) -> list[str]:
    asked = {"namespace": namespace, "engines": [e for e in BREAKER.enforced_by if e.gated]}
    return [name for (name,) in rows(WITH_WORK, asked)]


def _cool_down(target: Target) -> int:
    seconds: int | None = changes.limits_of(target).breaker_cool_down_seconds
    return seconds or BREAKER.usual_cool_down


def stored(target: Target) -> QuerySet[Trial]:
    return Trial.objects.filter(**vars(target))


def begin(target: Target, at: datetime, pause_seconds: int, breaker_of: str | None = None) -> None:
    """Under the target's lock. It replaces any trial that the target has, and records nothing."""
    replaced, _ = stored(target).delete()
    Trial.objects.create(
        **vars(target), since=at, pause_seconds=pause_seconds, breaker_of=breaker_of
    )
    if target.queue and not replaced:
        changes.keep_listed(target)
        _mark_queues(target.namespace, [target.queue], on_trial=True)
        shares.count_running(target)
    wakeups.wake(target)


def end(
    principal: Principal, target: Target, at: datetime, *, reason: str = "", passed: bool = False
) -> bool:
    """False if there was none. The caller has a lock that keeps the breaker from judging it."""
    if not stored(target).delete()[0]:
        return False
    Trip.objects.filter(**vars(target), over_at=None).update(over_at=at)
    if target.queue:
        _mark_queues(target.namespace, [target.queue], on_trial=False)
    if target.group:
        rows("SELECT deck_advance_groups(%s, ARRAY[%s])", [target.namespace, target.group])
    after = {"passed": passed}
    audit.record(principal, audit.Action.END_TRIAL, target, at, after=after, reason=reason)
    wakeups.wake(target)
    return True


def end_those_of_breaker(principal: Principal, queue: Target, at: datetime) -> None:
    """For a breaker that is cleared, so that it pauses nothing again.

    The queue's lock is enough even for a task's trial: judging that needs the whole namespace's.
    """
    for trial in Trial.objects.filter(namespace=queue.namespace, breaker_of=queue.queue):
        target = Target(trial.namespace, trial.queue, trial.task, trial.group)
        end(principal, target, at, reason="The breaker was cleared.")
    rows("SELECT deck_forget_attempts()")


def _mark_queues(namespace: str, queues: list[str], *, on_trial: bool) -> None:
    Queue.objects.filter(namespace=namespace, name__in=queues).update(
        on_trial=on_trial, limits_version=F("limits_version") + 1
    )
