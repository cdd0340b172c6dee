"""About how long a queue's backlog will take."""

from queues.access import Permission, Principal
from queues.db.queries import rows
from queues.limits import LimitValues
from queues.models.engines import GATED
from queues.reports.queue_state import QueueState

# Throughput says nothing of a queue that is paused or was idle, but its jobs' run times do.
# Failures are left out: an outage makes them much quicker or slower than real work.
RUN_TIME = """
    SELECT extract(epoch FROM avg(finished_at - started_at))::float8 FROM (
        SELECT finished_at, started_at FROM deck_finished_job
        WHERE namespace = %s AND queue = %s AND state = 'succeeded'
        ORDER BY finished_at DESC LIMIT 100
    ) latest
"""
# Served by deck_job_waiting, which has the jobs that are set aside first.
GROUP_LIMITS = """
    SELECT count(group_limit) > 0 FROM (
        SELECT group_limit FROM deck_job WHERE namespace = %s AND queue = %s AND state = 'waiting'
        ORDER BY engine DESC, aside DESC, priority DESC, ready_at, id LIMIT 1000
    ) first
"""


def has_group_limits(principal: Principal, queue: QueueState) -> bool:
    """Judged by its first waiting jobs. `seconds_to_clear` knows nothing of them."""
    principal.require(Permission.VIEW, queue.namespace)
    return bool(rows(GROUP_LIMITS, [queue.namespace, queue.name])[0][0])


def seconds_at_rate(jobs: int, limits: LimitValues) -> float | None:
    return jobs * limits.rate_period_seconds / limits.rate_limit if limits.rate_limit else None


def seconds_to_clear(principal: Principal, queue: QueueState, limits: LimitValues) -> float | None:
    """For the jobs that Deck stores now, under `limits`, with every able worker's slots.

    None where neither a recent run time nor a rate limit gives anything to go on.
    """
    principal.require(Permission.VIEW, queue.namespace)
    slots = sum(w.slots or 1 for w in queue.able_workers if w.engine not in GATED)
    if not slots:
        return None
    seconds_per_job = []
    if (run_time := rows(RUN_TIME, [queue.namespace, queue.name])[0][0]) is not None:
        seconds_per_job.append(
            run_time / min(slots, limits.max_workers or slots, queue.counts["waiting"] or 1)
        )
    if spacing := seconds_at_rate(1, limits):
        seconds_per_job.append(spacing)
    return float(queue.counts["waiting"] * max(seconds_per_job)) if seconds_per_job else None
