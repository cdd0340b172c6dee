"""What is on trial and how far it has come, and the jobs that a tripped breaker left failed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Q

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.db.targets import Target
from queues.dispatch.holds import Hold
from queues.limits import TRIAL_SUCCESSES
from queues.models import Job, State, Trip
from queues.repairs import matching
from queues.reports.holds import Holds, holds_in
from queues.wording import trials as wording
from queues.wording.figures import Figure

TRIP_SHOWN_FOR = timedelta(days=7)
MOST_TRIPS_SHOWN = 5
MOST_READ = 5000

# Every page asks, there is seldom one, and planning `TRIALS` takes several times as long.
ANY_TRIAL = "SELECT 1 FROM deck_trial WHERE namespace = %s LIMIT 1"
# A trip belongs to the trial that it began.
TRIALS = """
    SELECT t.queue, t.task, t.group_name, t.since, t.pause_seconds, successes,
        trip.failing_since, trip.error_type
    FROM deck_trial t CROSS JOIN deck_trial_progress(t) LEFT JOIN deck_trip trip
        ON trip.namespace = t.namespace AND trip.at = t.since
    WHERE t.namespace = %s ORDER BY t.since, t.id
"""


@dataclass(frozen=True)
class Tripped:
    target: Target
    at: datetime
    error_type: str
    failing_since: datetime
    over_at: datetime | None = None

    @cached_property
    def wanted(self) -> matching.Filter:
        """The jobs that failed meanwhile. In whole seconds, as the list's filters are typed."""
        target = self.target
        return matching.Filter(
            Target(target.namespace, target.queue),
            State.FAILED,
            task=target.task or "",
            group=target.group or "",
            since=self.failing_since.replace(microsecond=0),
            until=self.over_at and self.over_at.replace(microsecond=0) + timedelta(seconds=1),
        )

    @cached_property
    def failed(self) -> Figure | None:
        """None once there are none."""
        found = matching.count(self.wanted, MOST_READ)
        return None if found == 0 else found


@dataclass(frozen=True)
class TrialState:
    target: Target
    since: datetime
    pause_seconds: int
    successes: int
    held: bool
    tripped: Tripped | None  # None if a person began it.

    @property
    def heading(self) -> list[str]:
        return wording.heading(self.target, held=self.held)

    @property
    def terms(self) -> str:
        return wording.terms(self.successes, self.pause_seconds, held=self.held)

    @property
    def sentence(self) -> str:
        return "".join([*self.heading, self.terms])

    def covers(self, job: Job) -> bool:
        own = {"queue": job.queue, "task": job.task, "group": job.group}
        return own[self.target.kind] == self.target.name


def trials(principal: Principal, namespace: str, read: Holds | None = None) -> list[TrialState]:
    """Oldest first."""
    principal.require(Permission.VIEW, namespace)
    if not (stored := rows(ANY_TRIAL, [namespace]) and rows(TRIALS, [namespace])):
        return []
    read = read or holds_in(principal, [namespace])
    live: list[Hold] = [*read.live, *read.narrow]
    held = {hold.target for hold in live}
    found = []
    for queue, task, group, since, seconds, successes, failing_since, error_type in stored:
        target = Target(namespace, queue, task, group)
        found.append(
            TrialState(
                target,
                since,
                seconds,
                min(successes, TRIAL_SUCCESSES),
                target in held or Target(namespace) in held,
                failing_since and Tripped(target, since, error_type, failing_since),
            )
        )
    return found


def past_trips(principal: Principal, queue: Target, at: datetime) -> list[Tripped]:
    """The queue's recent trips whose trials are over, while they have jobs to retry."""
    principal.require(Permission.VIEW, queue.namespace)
    recent = Q(namespace=queue.namespace, failed_in=queue.queue, over_at__gt=at - TRIP_SHOWN_FOR)
    found = (
        Tripped(
            Target(one.namespace, one.queue, one.task, one.group),
            one.at,
            one.error_type,
            one.failing_since,
            one.over_at,
        )
        for one in Trip.objects.filter(recent).order_by("-at")[:MOST_TRIPS_SHOWN]
    )
    return [trip for trip in found if trip.failed is not None]
