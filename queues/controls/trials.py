"""Putting a target on trial, and ending that. A trial is a limit, and never lifts a pause."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, QuerySet

from queues import audit, names
from queues.access import Principal
from queues.controls import changes
from queues.controls.engines import engines_of
from queues.db.queries import rows
from queues.db.targets import Target
from queues.dispatch import shares, wakeups
from queues.errors import Invalid
from queues.limits import BREAKER, MAX_WORKERS, enforced_on
from queues.models import Queue, Trial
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


def check(target: Target) -> None:
    if target.queue and MAX_WORKERS not in enforced_on(engines_of(target)):
        raise Invalid("trial", "Kafka cannot run one job at a time. Set a rate limit instead.")


def choose(principal: Principal, target: Target, at: datetime, wanted: bool | None) -> str:
    """What a resume does about a trial, in words. None leaves one as it is. Under the lock."""
    name = target_name(target)
    if target.is_namespace:
        return _start_in_namespace(principal, target, at) if wanted else ""
    if wanted is False:
        return f"Ended the trial of {name}." if end(principal, target, at) else ""
    if not stored(target).exists():
        if not wanted:
            return ""
        begin(target, at, _cool_down(target))
        audit.record(principal, audit.Action.START_TRIAL, target, at)
    return f"It is on trial: {RULES}."


def _start_in_namespace(principal: Principal, target: Target, at: datetime) -> str:
    """Each queue has a trial of its own, so that an idle or failing one keeps no other back."""
    asked = {"namespace": target.namespace, "engines": [e for e in BREAKER.enforced_by if e.gated]}
    queues = [Target(target.namespace, name) for (name,) in rows(WITH_WORK, asked)]
    if not queues:
        return "No queue that can be on trial has work waiting."
    if new := [queue for queue in queues if not stored(queue).exists()]:
        for queue in new:
            begin(queue, at, _cool_down(queue))
        after = {"queues": [queue.name for queue in new]}
        audit.record(principal, audit.Action.START_TRIAL, target, at, after=after)
    verb = "is" if len(queues) == 1 else "are each"
    return f"{counted(len(queues), 'queue')} with work {verb} on trial: {RULES}."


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
        _mark_queue(target, on_trial=True)
        shares.count_running(target)
    wakeups.wake(target)


def end(
    principal: Principal, target: Target, at: datetime, *, reason: str = "", passed: bool = False
) -> bool:
    """False if there was none. The caller has a lock that keeps the breaker from judging it."""
    if not stored(target).delete()[0]:
        return False
    if target.queue:
        _mark_queue(target, on_trial=False)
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


def _mark_queue(target: Target, *, on_trial: bool) -> None:
    Queue.objects.filter(namespace=target.namespace, name=target.queue).update(
        on_trial=on_trial, limits_version=F("limits_version") + 1
    )
