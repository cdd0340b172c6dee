"""The breaker: it pauses a target whose jobs keep failing, and judges the trials that follow."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from queues import names
from queues.access import SYSTEM, Permission
from queues.controls import pauses, trials
from queues.db.queries import rows
from queues.db.targets import Target
from queues.db.transactions import short_transaction
from queues.errors import Busy, Conflict, SchemaOutdated
from queues.limits import BREAKER, TRIAL_SUCCESSES
from queues.models import Trip
from queues.sweep.steps import EVERY_SECONDS, Step
from queues.wording.parts import counted

DECK = replace(SYSTEM, permissions=frozenset({Permission.CONTROL}))

VERDICTS = f"SELECT * FROM deck_breaker_verdicts({TRIAL_SUCCESSES})"
# A worker judges on the thread that renews its leases, and a gate is waiting for its holds.
BRIEFLY = "SET LOCAL lock_timeout = '1s'"
FORGET = "SELECT deck_forget_attempts()"


class Verdict(NamedTuple):
    target: Target
    trial: int | None
    error_type: str | None  # None for a trial that has passed.
    failed_in: str
    failing_since: datetime
    failures: int
    pause_seconds: int


def judge() -> None:
    """Call it once a report has committed, since the lock order puts a target before its jobs.

    What cannot be done at once is left to the sweep.
    """
    for target in dict.fromkeys(verdict.target for verdict in _verdicts()):
        with suppress(Busy, Conflict, SchemaOutdated), short_transaction():
            rows(BRIEFLY)
            at = target.lock()
            # A rival may have acted meanwhile. A trial's verdict comes before a run's.
            if verdict := next((one for one in _verdicts() if one.target == target), None):
                _act(verdict, at)


def _verdicts() -> list[Verdict]:
    return [Verdict(Target(*row[:4]), *row[4:]) for row in rows(VERDICTS)]


def _act(verdict: Verdict, at: datetime) -> None:
    if verdict.error_type is None:
        trials.end(DECK, verdict.target, at, passed=True)
    else:
        _trip(verdict, verdict.error_type, at)
    rows(FORGET)


def _trip(verdict: Verdict, error_type: str, at: datetime) -> None:
    """No verdict is given while a pause with the breaker's key is live, so this moves none."""
    target, seconds = verdict.target, verdict.pause_seconds
    error = names.visible(error_type)[: names.LONGEST_NAME]
    if verdict.trial:
        reason = f"A job on trial failed with {error}."
    else:
        run = counted(verdict.failures, "job")
        reason = f"The breaker tripped: {run} in a row failed, the last with {error}."
    pauses.pause(DECK, target, seconds=seconds, reason=reason, key=names.BREAKER_KEY)

    trial = trials.stored(target).first()
    breaker_of = trial.breaker_of if trial else verdict.failed_in
    trials.begin(target, at, min(2 * seconds, BREAKER.longest_cool_down), breaker_of)

    trip = Trip.objects.filter(**vars(target)).first() or Trip(**vars(target))
    if not trip.pk or trip.over_at:  # Or the same trouble goes on.
        trip.failed_in, trip.failing_since = verdict.failed_in, verdict.failing_since
    trip.at, trip.error_type, trip.over_at = at, error_type, None
    trip.save()


def _judge_the_rest(last: datetime, at: datetime) -> bool:
    judge()
    return False


def _forget(last: datetime, at: datetime) -> bool:
    rows(FORGET)
    return False


# For attempts that no worker reports, such as a zombie's, and for a worker that died in between.
STEPS = [
    Step("breakers", EVERY_SECONDS, _judge_the_rest, own_transactions=True),
    Step("old attempts", 60, _forget),
]
