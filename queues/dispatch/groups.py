"""What a group's limit means for a job. The rules are in `sql/groups.sql`."""

from queues.db.queries import rows

WAITS = """
    SELECT deck_waits_for_group(job, deck_narrow(namespace, at), at)
    FROM deck_job job, clock_timestamp() at WHERE id = %s
"""


def waits_for_group(job_id: int) -> bool:
    """Whether it is due, but as many of its group as its limit are running or come first."""
    return any(waits for (waits,) in rows(WAITS, [job_id]))
