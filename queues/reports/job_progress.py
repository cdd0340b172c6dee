"""How far running jobs say that they are. For how far a pause is, see `progress`."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from queues.access import Permission, Principal
from queues.db.queries import rows

READ = """
    SELECT job_id, done, total, CASE WHEN %(inspect)s THEN note END, changed_at
    FROM unnest(%(ids)s::bigint[], %(attempts)s::integer[]) AS wanted (job_id, attempt)
    JOIN deck_job_progress USING (job_id, attempt)
"""


class JobProgress(NamedTuple):
    done: int
    total: int | None
    note: str | None  # None for those who may not see arguments either.
    changed_at: datetime

    @property
    def percent(self) -> int | None:
        """Rounded down, so that 100 means all. None where the total gives no measure."""
        if not self.total or self.done > self.total:
            return None
        return 100 * self.done // self.total

    @property
    def text(self) -> str:
        if self.total is None:
            return f"{self.done:,} so far"
        share = "" if self.percent is None else f" ({self.percent}%)"
        return f"{self.done:,} of {self.total:,}{share}"


def progress_of(
    principal: Principal, namespace: str, running: Sequence[tuple[int, int]]
) -> dict[int, JobProgress]:
    """By job, for these (job, attempt) that the caller found running in the namespace."""
    principal.require(Permission.VIEW, namespace)
    if not running:
        return {}
    ids, attempts = map(list, zip(*running, strict=True))
    inspect = principal.may(Permission.INSPECT, namespace)
    found = rows(READ, {"ids": ids, "attempts": attempts, "inspect": inspect})
    return {row[0]: JobProgress(*row[1:]) for row in found}
