"""A queue's history, from the per-minute rows. Its cost does not depend on the number of jobs."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from queues.access import Permission, Principal
from queues.audit.entries import Action
from queues.audit.sentences import sentence
from queues.db.queries import now, rows
from queues.db.targets import Target
from queues.models import AuditEntry, Engine, Sweep
from queues.reports.activity import Event

MOST_CHANGES = 100
LIMIT_CHANGES = (Action.SET_LIMITS, Action.DEACTIVATE, Action.ACTIVATE)

# Served by deck_minute_key.
BUCKETS = """
    SELECT floor(extract(epoch FROM minute - %(start)s) / %(seconds)s)::integer,
        sum(succeeded + failed + delivered)::bigint, sum(failed + retried)::bigint,
        max(waiting), max(oldest_wait_seconds), sum(succeeded)::bigint,
        bool_or(knew_outcomes), bool_or(knew_waiting), bool_or(knew_wait)
    FROM deck_minute
    WHERE namespace = %(namespace)s AND queue = %(queue)s AND minute >= %(start)s
    GROUP BY 1
"""
SAMPLED = """
    SELECT DISTINCT floor(extract(epoch FROM minute - %(start)s) / %(seconds)s)::integer
    FROM deck_sampled_minute WHERE minute >= %(start)s
"""
# Served by deck_pause_history. A window's occurrence counts whether or not it has been recorded.
PAUSED = """
    SELECT greatest(paused_at, %(start)s), least(resumed_at, deadline, %(at)s)
    FROM dw_task_queue_pauses
    WHERE namespace = %(namespace)s AND (queue = %(queue)s OR queue IS NULL)
        AND task IS NULL AND group_name IS NULL
        AND paused_at <= %(at)s AND least(resumed_at, deadline, %(at)s) > %(start)s
    ORDER BY 1
"""


@dataclass(frozen=True)
class Period:
    label: str
    bucket: timedelta
    buckets: int


PERIODS = {
    "1h": Period("1 hour", timedelta(minutes=1), 60),
    "24h": Period("24 hours", timedelta(minutes=15), 96),
    "7d": Period("7 days", timedelta(hours=2), 84),
}


class Bucket(NamedTuple):
    """None where the sweep has not counted or sampled it, or the gates did not say."""

    start: datetime
    finished: int | None
    failed: int | None  # Attempts, whether or not they were their job's last.
    waiting: int | None  # This and the next are the largest that the sweep sampled.
    wait_seconds: float | None
    succeeded: int


@dataclass(frozen=True)
class History:
    period: Period
    at: datetime
    buckets: list[Bucket]  # The last is not over yet.
    paused: list[tuple[datetime, datetime]]  # In order, and never overlapping.
    changes: list[Event]  # To the limits, oldest first.

    @property
    def start(self) -> datetime:
        return self.buckets[0].start

    @property
    def end(self) -> datetime:
        return self.buckets[-1].start + self.period.bucket


def history(
    principal: Principal, target: Target, period: Period, gated: Collection[Engine] = ()
) -> History:
    principal.require(Permission.VIEW, target.namespace)
    at = now().astimezone(UTC)
    start = _first_bucket(at, period.bucket, period.buckets)
    params = {**vars(target), "start": start, "at": at, "seconds": period.bucket.total_seconds()}
    values = {row[0]: row[1:] for row in rows(BUCKETS, params)}
    sampled = {number for (number,) in rows(SAMPLED, params)}
    counted_at = Sweep.objects.filter(step="counts").values_list("ran_at", flat=True).first()
    buckets = []
    for number in range(period.buckets):
        begins = start + number * period.bucket
        finished, failed, waiting, wait, succeeded, *knew = values.get(number, (0,) * 8)
        if not (finished or failed or (counted_at and counted_at >= begins)):
            finished = failed = None
        if not (waiting or number in sampled):
            waiting = wait = None
        if gated:
            knew_outcomes, knew_waiting, knew_wait = knew
            finished = finished or (0 if knew_outcomes else None)
            failed = failed or (0 if knew_outcomes and Engine.KAFKA not in gated else None)
            waiting = waiting or (0 if knew_waiting else None)
            # One sample with nothing waiting says nothing of another that found a backlog.
            wait = wait or (0 if knew_wait and not waiting else None)
        buckets.append(Bucket(begins, finished, failed, waiting, wait, succeeded))

    paused: list[tuple[datetime, datetime]] = []
    for span in rows(PAUSED, params):
        began, ended = (moment.astimezone(UTC) for moment in span)
        if paused and began <= paused[-1][1]:
            paused[-1] = (paused[-1][0], max(paused[-1][1], ended))
        else:
            paused.append((began, ended))

    changes = AuditEntry.objects.filter(
        namespace=target.namespace, queue=target.queue, at__gte=start, action__in=LIMIT_CHANGES
    ).order_by("-at", "-id")[:MOST_CHANGES]
    return History(period, at, buckets, paused, [Event(e, sentence(e)) for e in changes][::-1])


def _first_bucket(at: datetime, bucket: timedelta, count: int) -> datetime:
    """Buckets begin on round times, so that a refresh does not redraw the past."""
    return at - (at - datetime.fromtimestamp(0, UTC)) % bucket - (count - 1) * bucket
