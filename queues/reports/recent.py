"""Each queue's last few minutes, for the verdict and the sparklines, in one query."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.db.targets import Target

RECENT_MINUTES = 5
SPARKLINE_MINUTES = 15

# Served by deck_minute_age, which needs its bound as a value to be chosen.
# Each minute has its largest sample, so the last two say little about the direction.
RECENT = f"""
    SELECT queue,
        coalesce(sum(succeeded) FILTER (WHERE age < {RECENT_MINUTES}), 0)::bigint,
        coalesce(sum(failed + retried) FILTER (WHERE age < {RECENT_MINUTES}), 0)::bigint,
        coalesce(max(waiting) FILTER (WHERE age = 2), 0),
        coalesce(max(waiting) FILTER (WHERE age < 2), 0),
        array_agg(age) FILTER (WHERE finished > 0), array_agg(finished) FILTER (WHERE finished > 0),
        sum(failed)::bigint, coalesce(sum(unrun) FILTER (WHERE age < {RECENT_MINUTES}), 0)::bigint,
        coalesce(sum(delivered) FILTER (WHERE age < {RECENT_MINUTES}), 0)::bigint,
        CASE WHEN count(*) FILTER (WHERE age IN (1, 2) AND knew_outcomes) = 2
            THEN (sum(finished + retried + unrun) FILTER (WHERE age <= 2))::bigint END
    FROM (
        SELECT queue, succeeded, failed, retried, unrun, delivered, waiting, knew_outcomes,
            succeeded + failed + delivered AS finished,
            date_part('epoch', %(last)s - minute)::integer / 60 AS age
        FROM deck_minute
        WHERE namespace = %(namespace)s AND (%(queue)s::text IS NULL OR queue = %(queue)s)
            AND minute BETWEEN %(first)s AND %(last)s
        OFFSET 0  -- Or the age would be worked out again for each aggregate.
    ) minutes
    GROUP BY queue
"""


class Recent(NamedTuple):
    # In the last RECENT_MINUTES.
    succeeded: int = 0
    failed: int = 0  # Attempts, so that retries do not hide the trouble.
    waiting_earlier: int = 0  # Two minutes ago.
    waiting_peak: int = 0  # Since then.
    # In the last SPARKLINE_MINUTES: the minutes in which jobs finished, by age, and how many did.
    ages: Sequence[int] | None = None
    finished: Sequence[int] | None = None
    failed_for_good: int = 0
    unrun: int = 0  # Jobs that failed while they waited, in the last RECENT_MINUTES.
    delivered: int = 0  # Kafka records, in the same time.
    # Attempts and records since the minute of `waiting_earlier` began, if gates counted them all.
    ended_since: int | None = None


NO_ACTIVITY = Recent()


def recent(principal: Principal, target: Target, at: datetime) -> dict[str, Recent]:
    """A queue that is left out was `NO_ACTIVITY`."""
    principal.require(Permission.VIEW, target.namespace)
    last = at.astimezone(UTC).replace(second=0, microsecond=0)
    first = last - timedelta(minutes=SPARKLINE_MINUTES - 1)
    asked = {"namespace": target.namespace, "queue": target.queue, "first": first, "last": last}
    return {row[0]: Recent._make(row[1:]) for row in rows(RECENT, asked)}
